#include "cluster/transport.hpp"

namespace jobmill::cluster {

// NOLINTBEGIN(performance-unnecessary-value-param)
std::unique_ptr<Transport> open_transport(io::Loop&, const settings::Cluster&,
                                          std::vector<std::string>, Transport::Handlers) {
  throw std::runtime_error("cluster: this jobmilld was built without libnats");
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace jobmill::cluster
