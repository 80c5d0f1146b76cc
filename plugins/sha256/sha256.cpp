#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/stat.h>

#include <jobmill/task.hpp>

#include "base/descriptor.hpp"

namespace {

class Sha256 : public jobmill::Task {
 public:
  explicit Sha256(const nlohmann::json& args) {
    if (!args.contains("path")) throw jobmill::PermanentError(R"(sha256 takes {"path": FILE})");
    path_ = resolve(jobmill::bytes_from_json(args["path"]));
  }

  // One step, so that a backlog holds no more open files than there are workers.
  bool run() override {
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    const jobmill::Descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) jobmill::throw_errno("cannot open " + path_);
    if (!S_ISREG(status.st_mode)) throw jobmill::PermanentError(path_ + " is not a regular file");

    check(EVP_DigestInit_ex(digest_.get(), EVP_sha256(), nullptr));
    std::array<char, kBlockBytes> block;
    std::uint64_t bytes = 0;
    for (std::uint64_t blocks = 1; !cancelled(); ++blocks) {
      const ssize_t count = ::read(file.get(), block.data(), block.size());
      if (count < 0) jobmill::throw_errno("cannot read " + path_);
      if (count == 0) break;
      check(EVP_DigestUpdate(digest_.get(), block.data(), count));
      bytes += count;
      if (blocks % kBlocksPerProgress == 0) {
        progress(static_cast<double>(bytes) / static_cast<double>(status.st_size));
      }
    }
    set_result({{"sha256", finish()}, {"bytes", bytes}});
    return true;
  }

 private:
  static constexpr std::size_t kBlockBytes = 65536;
  static constexpr std::uint64_t kBlocksPerProgress = 1024;

  static void check(int status) {
    if (status != 1) throw std::runtime_error("OpenSSL could not compute the digest");
  }

  std::string finish() {
    std::array<unsigned char, 32> sum{};
    check(EVP_DigestFinal_ex(digest_.get(), sum.data(), nullptr));
    std::string hex;
    for (const unsigned char byte : sum) {
      hex += {jobmill::detail::kHexDigits[byte >> 4], jobmill::detail::kHexDigits[byte & 15]};
    }
    return hex;
  }

  std::string path_;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> digest_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace

JOBMILL_TASK(Sha256, "sha256", "Hashes a file");
JOBMILL_PARAMETERS("sha256", jobmill::parameter<std::filesystem::path>("path"));
