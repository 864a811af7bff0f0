#include "support/options.h"
