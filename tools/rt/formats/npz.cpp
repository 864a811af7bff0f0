// SciPy's sparse arrays: a zip of .npy files, which its `format` names.
#include "failure.h"
#include "formats/array_files.h"
#include "formats/npy.h"
#include "formats/zip.h"
#include "values/entries.h"

#include <algorithm>
#include <numeric>

namespace rt::cli {
namespace {

[[noreturn]] void rejectNpz(const std::string &why) { throw Failure(Exit::File, why); }

class NpzReader {
public:
  explicit NpzReader(Archive files) : files_(std::move(files)) {}

  Array read() {
    if (files_.size() == 1 && files_.begin()->first.ends_with(".npy"))
      return readNpy(files_.begin()->second);
    if (!has("shape") || !has("data"))
      rejectNpz("this zip archive holds neither one array nor a sparse one: save it with "
                "numpy.save or scipy.sparse.save_npz");
    data_ = member("data");
    Shape shape = integers("shape");
    require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
            "a size is negative");
    result_ = emptySparse(*data_.element, shape);
    std::string name = format();
    if (name == "coo")
      readListed();
    else if (name == "csr" || name == "csc" || name == "bsr")
      readCompressed(name);
    else if (name == "dia")
      readDiagonals();
    else
      rejectNpz("the sparse format " + quote(name) + " is not one that SciPy saves");
    return std::move(result_);
  }

private:
  static void require(bool holds, const char *otherwise) {
    if (!holds)
      rejectNpz(std::string("the sparse array is damaged: ") + otherwise);
  }

  bool has(const std::string &name) const { return files_.contains(name + ".npy"); }

  Array member(const std::string &name) const {
    if (!has(name))
      rejectNpz("the sparse array has no " + quote(name));
    return readNpy(files_.at(name + ".npy"));
  }

  Shape integers(const std::string &name) const {
    Array array = member(name);
    require(!array.element->isInexact(), "its indices are not integers");
    Shape numbers(array.count());
    for (size_t index = 0; index < numbers.size(); ++index)
      numbers[index] = static_cast<int64_t>(loadInteger(*array.element, array.at(index)));
    return numbers;
  }

  /// A string of bytes or of UTF-32, after the header's line.
  std::string format() const {
    if (!has("format"))
      return has("indptr") ? "csr" : "coo";
    std::string name = files_.at("format.npy");
    name.erase(0, name.rfind('\n') + 1);
    std::erase(name, '\0');
    return name;
  }

  void add(const Shape &point, size_t position) {
    for (size_t axis = 0; axis < point.size(); ++axis)
      if (point[axis] < 0 || point[axis] >= result_.shape[axis])
        rejectNpz("entry " + std::to_string(position) + " has the coordinate " +
                  std::to_string(point[axis]) + " in a dimension of size " +
                  std::to_string(result_.shape[axis]));
    addEntry(result_, point, data_.at(position));
  }

  void readListed() {
    Shape coordinates = integers(has("coords") ? "coords" : "row"), point(result_.shape.size());
    if (!has("coords"))
      std::ranges::copy(integers("col"), std::back_inserter(coordinates));
    size_t count = data_.count();
    require(coordinates.size() == count * point.size(), "its arrays differ in length");
    for (size_t entry = 0; entry < count; ++entry) {
      for (size_t axis = 0; axis < point.size(); ++axis)
        point[axis] = coordinates[axis * count + entry];
      add(point, entry);
    }
  }

  void readCompressed(const std::string &name) {
    size_t rank = result_.shape.size();
    require(rank <= 2 && data_.shape.size() == (name == "bsr" ? 3 : 1), "its ranks do not fit");
    int64_t height = name == "bsr" ? data_.shape[1] : 1, width = name == "bsr" ? data_.shape[2] : 1;
    Shape starts = integers("indptr"), indices = integers("indices");
    require(height > 0 && width > 0 && !starts.empty() && starts.front() == 0 &&
                std::ranges::is_sorted(starts) &&
                starts.back() <= std::min(std::ssize(indices), data_.shape[0]) &&
                std::ssize(starts) - 1 == (rank == 1 ? 1 : result_.shape[name == "csc"] / height),
            "its indptr does not fit its other arrays");
    for (int64_t outer = 0; outer + 1 < std::ssize(starts); ++outer) {
      for (int64_t position = starts[outer] * height * width;
           position < starts[outer + 1] * height * width; ++position) {
        int64_t inner = indices[position / width / height];
        require(inner >= 0 && inner < INT64_MAX / width, "an index is out of range");
        Shape point{outer * height + position / width % height, inner * width + position % width};
        if (name == "csc")
          std::swap(point[0], point[1]);
        add({point.end() - std::ssize(result_.shape), point.end()}, position);
      }
    }
  }

  void readDiagonals() {
    Shape offsets = integers("offsets");
    require(result_.shape.size() == 2 && data_.shape.size() == 2 &&
                data_.shape[0] == std::ssize(offsets),
            "its offsets do not fit its data");
    // As in SciPy, the zeros that fill a diagonal are no entries.
    Array stored = toSparse(data_);
    for (size_t entry = 0; entry < stored.count(); ++entry) {
      int64_t column = stored.coordinates[1][entry], row = 0;
      if (!__builtin_sub_overflow(column, offsets[stored.coordinates[0][entry]], &row) &&
          row >= 0 && row < result_.shape[0] && column < result_.shape[1])
        addEntry(result_, Shape{row, column}, stored.at(entry));
    }
  }

  Archive files_;
  Array data_, result_;
};

std::string npyOf(const Shape &numbers, const Shape &shape) {
  const auto *first = reinterpret_cast<const std::byte *>(numbers.data());
  return writeNpy({&elementOf(RT_I64), shape, {first, first + numbers.size() * sizeof(int64_t)}});
}

std::string npyOf(const Shape &numbers) { return npyOf(numbers, {std::ssize(numbers)}); }

/// A string of three bytes.
std::string npyOf(std::string_view format) {
  std::string bytes = writeNpy(Array::zeros(elementOf(RT_U8), {}));
  bytes.pop_back();
  return bytes.replace(bytes.find("|u1"), 3, "|S3").append(format);
}

} // namespace

Array readNpz(std::string_view bytes) { return NpzReader(readZip(bytes)).read(); }

std::string writeNpz(const Array &array) {
  if (!array.isSparse())
    return writeZip({{"arr_0.npy", writeNpy(array)}});
  auto count = static_cast<int64_t>(array.count());
  Archive files{{"data.npy", writeNpy({array.element, {count}, array.data})},
                {"shape.npy", npyOf(array.shape)},
                {"_is_array.npy", writeNpy({&elementOf(RT_BOOL), {}, {std::byte{1}}})}};
  constexpr int64_t kMostEmptyRows = 1 << 20;
  if (array.shape.size() == 2 && array.shape[0] <= count + kMostEmptyRows) {
    Shape starts(array.shape[0] + 1);
    for (int64_t row : array.coordinates[0])
      ++starts[row + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    files.insert({{"format.npy", npyOf("csr")},
                  {"indptr.npy", npyOf(starts)},
                  {"indices.npy", npyOf(array.coordinates[1])}});
  } else {
    Shape coordinates;
    for (const Shape &column : array.coordinates)
      coordinates.insert(coordinates.end(), column.begin(), column.end());
    files.insert({{"format.npy", npyOf("coo")},
                  {"coords.npy", npyOf(coordinates, {std::ssize(array.shape), count})}});
  }
  return writeZip(files);
}

} // namespace rt::cli
