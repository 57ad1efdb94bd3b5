// Whole files. A failure is a File error with the path and the system's reason.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace wf {

// Refuses a pipe or a device, which may never end.
std::string read_file(const std::string& path);

// Also refuses a file that another user owns or may write to.
std::string read_own_file(const std::string& path);

// Empty if it cannot be read.
std::string contents_or_nothing(const std::string& path);

// Whether it is a folder that this user owns and no other may write to.
bool is_own_folder(const std::string& path);

// Absolute and without links, or as it is if it leads nowhere.
std::string real_path(const std::string& path);

// Its real path, size and modification time, which stand for a tool's version. None if it is
// missing.
std::optional<std::string> file_identity(const std::string& path);

struct ReplaceOptions {
  // No other user may read it, and a link is replaced. Otherwise a link is followed, an old file's
  // permissions are kept, and a new one's follow the umask.
  bool owner_only = false;
  // Waits for the disk. Otherwise a power failure may leave the file damaged.
  bool durable = false;
};

// Creates or replaces a regular file. A reader sees all of the old contents or all of the new, and
// a failure leaves the old.
void replace_file(const std::string& path, std::string_view contents, ReplaceOptions options = {});

// Whether replace_file gives such a name to what it has yet to finish. A process that is killed
// leaves that file beside the one that it was to replace.
bool is_unfinished_file(std::string_view name);

}  // namespace wf
