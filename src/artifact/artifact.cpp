#include "artifact/artifact.h"
