// A client's questions about the job, and the files that it wants removed.
#pragma once

#include "proto/pmix/client.hpp"

namespace muster::pmix {

class JobRequests : NonCopyable {
 public:
  explicit JobRequests(Client &client) : client_(client) {}

  // The client's first request, whose reply ends its PMIx_Init.
  void job_data(Tag tag);
  bool has_job_data() const { return has_job_data_; }

  void query(Tag tag, Unpacker &in);
  void resolve_peers(Tag tag, Unpacker &in);
  void resolve_nodes(Tag tag, Unpacker &in);
  // Of PMIx's job control, only the registration of files and directories for cleanup.
  void control(Tag tag, Unpacker &in);

 private:
  void send_job_data(Tag tag);
  std::string make_directory();
  bool is_own_namespace(View nspace) const;

  Client &client_;
  bool has_job_data_ = false;
  // Dropping these removes the files.
  std::vector<core::Host::Cleanup> cleanups_;
};

}  // namespace muster::pmix
