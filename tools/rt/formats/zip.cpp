#include "formats/zip.h"

#include "failure.h"
#include "support/byte_codec.h"

#include <algorithm>
#include <array>
#include <memory>

#define ZLIB_CONST
#include <zlib.h>

namespace rt::cli {
namespace {

constexpr std::string_view kFileMark = "PK\x03\x04", kListingMark = "PK\x01\x02",
                           kEndMark = "PK\x05\x06", kLargeEndMark = "PK\x06\x06";
constexpr uint16_t kStored = 0, kDeflated = 8, kLargeFileField = 1;
constexpr int kRawStream = -MAX_WBITS, kGzipStream = MAX_WBITS + 16;

[[noreturn]] void rejectAsDamaged() {
  throw Failure(Exit::File, "the compressed file is truncated or damaged");
}

uint32_t checksumOf(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef *>(bytes.data()), bytes.size());
}

/// Runs `step` until the stream ends, and leaves in `input` what comes after that.
template <typename Step>
void pump(z_stream &stream, std::string_view &input, std::string &output, Step step) {
  std::array<char, 1 << 16> chunk;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    auto offered = static_cast<uInt>(std::min<size_t>(input.size(), UINT32_MAX));
    stream.next_in = reinterpret_cast<const Bytef *>(input.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef *>(chunk.data());
    stream.avail_out = chunk.size();
    status = step(offered == input.size());
    if (status != Z_OK && status != Z_STREAM_END)
      rejectAsDamaged();
    input.remove_prefix(offered - stream.avail_in);
    output.append(chunk.data(), chunk.size() - stream.avail_out);
  }
}

void inflateInto(std::string &output, std::string_view &input, int kind) {
  z_stream stream{};
  if (inflateInit2(&stream, kind) != Z_OK)
    throw std::bad_alloc();
  std::unique_ptr<z_stream, int (*)(z_stream *)> closer(&stream, inflateEnd);
  pump(stream, input, output, [&](bool) { return inflate(&stream, Z_NO_FLUSH); });
}

ByteReader readerAt(std::string_view bytes, uint64_t offset, std::string_view mark) {
  if (offset > bytes.size() || !bytes.substr(offset).starts_with(mark))
    rejectAsDamaged();
  return ByteReader(bytes.substr(offset + mark.size()));
}

/// Reads one entry of the listing, past its mark.
void readMember(std::string_view bytes, ByteReader &listing, Archive &files) {
  listing.readBytes(6);
  auto method = listing.read<uint16_t>();
  listing.readBytes(4);
  auto checksum = listing.read<uint32_t>();
  uint64_t packedSize = listing.read<uint32_t>(), size = listing.read<uint32_t>();
  std::array<uint16_t, 3> lengths{}; // of the name, the extra fields and the comment
  for (uint16_t &length : lengths)
    listing.read(length);
  listing.readBytes(8);
  uint64_t offset = listing.read<uint32_t>();
  std::string name(listing.readBytes(lengths[0]));
  for (ByteReader extra(listing.readBytes(lengths[1])); !extra.atEnd();) {
    auto type = extra.read<uint16_t>();
    ByteReader field(extra.readBytes(extra.read<uint16_t>()));
    for (uint64_t *number : {&size, &packedSize, &offset})
      if (type == kLargeFileField && *number == UINT32_MAX)
        field.read(*number);
  }
  listing.readBytes(lengths[2]);

  ByteReader file = readerAt(bytes, offset, kFileMark);
  file.readBytes(22);
  size_t skipped = file.read<uint16_t>();
  file.readBytes(skipped + file.read<uint16_t>());
  std::string_view packed = file.readBytes(packedSize);
  std::string content;
  if (method == kDeflated)
    inflateInto(content, packed, kRawStream);
  else if (method == kStored)
    content = packed;
  else
    throw Failure(Exit::File, "the archive is compressed in a way that NumPy does not use");
  if (content.size() != size || checksumOf(content) != checksum)
    rejectAsDamaged();
  files[name] = std::move(content);
}

} // namespace

Archive readZip(std::string_view bytes) {
  try {
    ByteReader end = readerAt(bytes, bytes.rfind(kEndMark), kEndMark);
    end.readBytes(6);
    auto count = end.read<uint16_t>();
    end.readBytes(4);
    uint64_t start = end.read<uint32_t>();
    if (start == UINT32_MAX) {
      ByteReader largeEnd = readerAt(bytes, bytes.rfind(kLargeEndMark), kLargeEndMark);
      largeEnd.readBytes(44);
      largeEnd.read(start);
    }
    Archive files;
    for (ByteReader listing = readerAt(bytes, start, ""); count > 0; --count) {
      if (listing.readBytes(kListingMark.size()) != kListingMark)
        rejectAsDamaged();
      readMember(bytes, listing, files);
    }
    return files;
  } catch (const MalformedBytes &) {
    rejectAsDamaged();
  }
}

std::string writeZip(const Archive &files) {
  constexpr uint16_t kVersion = 20, kFirstDate = 0x21;
  std::string bytes, listing;
  for (const auto &[name, content] : files) {
    if (bytes.size() + content.size() > INT32_MAX)
      throw Failure(Exit::Limit, "an .npz file of more than 2 GiB cannot be written: use .mtx");
    ByteWriter header, place;
    for (uint16_t field : {kVersion, uint16_t{0}, kStored, uint16_t{0}, kFirstDate})
      header.write(field);
    auto size = static_cast<uint32_t>(content.size());
    for (uint32_t field : {checksumOf(content), size, size, static_cast<uint32_t>(name.size())})
      header.write(field);
    std::string common = header.take();
    place.write<uint16_t>(0);
    place.write<uint64_t>(0);
    place.write(static_cast<uint32_t>(bytes.size()));
    listing += std::string(kListingMark) + common.substr(0, 2) + common + place.take() + name;
    bytes.append(kFileMark).append(common).append(name).append(content);
  }
  ByteWriter end;
  end.write<uint32_t>(0);
  end.write(static_cast<uint16_t>(files.size()));
  end.write(static_cast<uint16_t>(files.size()));
  end.write(static_cast<uint32_t>(listing.size()));
  end.write(static_cast<uint32_t>(bytes.size()));
  end.write<uint16_t>(0);
  return bytes.append(listing).append(kEndMark).append(end.take());
}

std::string gunzip(std::string_view bytes) {
  std::string output;
  while (!bytes.empty())
    inflateInto(output, bytes, kGzipStream);
  return output;
}

std::string gzip(std::string_view bytes) {
  constexpr int kDefaultMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipStream, kDefaultMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::unique_ptr<z_stream, int (*)(z_stream *)> closer(&stream, deflateEnd);
  std::string output;
  pump(stream, bytes, output,
       [&](bool isLast) { return deflate(&stream, isLast ? Z_FINISH : Z_NO_FLUSH); });
  return output;
}

} // namespace rt::cli
