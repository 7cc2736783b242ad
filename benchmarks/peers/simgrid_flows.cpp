// Runs flows in SimGrid, on the fat-tree of k = 16 with plain max-min sharing.
// It reads "start source target bytes" lines, and prints its processor time and each flow's end.
#include <simgrid/s4u.hpp>

#include <cstdio>
#include <ctime>
#include <string>
#include <vector>

namespace sg = simgrid::s4u;

struct Flow {
  double start;
  int source, target;
  unsigned long bytes;
  double end;
};

int main(int argc, char** argv) {
  sg::Engine engine(&argc, argv);
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"})
    sg::Engine::set_config(setting);

  std::vector<sg::Host*> hosts;
  auto add_host = [&](sg::NetZone* zone, const std::vector<unsigned long>&, unsigned long id) {
    hosts.push_back(zone->create_host("h" + std::to_string(id), 1e9)->seal());
    return std::make_pair(hosts.back()->get_netpoint(), (simgrid::kernel::routing::NetPoint*)nullptr);
  };
  sg::create_fatTree_zone("tree", nullptr, {3, {8, 8, 16}, {1, 8, 8}, {1, 1, 1}},
                          {add_host, {}, {}}, 1.25e9, 0, sg::Link::SharingPolicy::SPLITDUPLEX)
      ->seal();

  std::vector<Flow> flows;
  for (Flow f; std::scanf("%lf %d %d %lu", &f.start, &f.source, &f.target, &f.bytes) == 4;)
    flows.push_back(f);

  sg::Actor::create("starter", hosts[0], [&] {
    for (Flow& flow : flows) {
      sg::this_actor::sleep_until(flow.start);
      sg::Actor::create("flow", hosts[flow.source], [&hosts, &flow] {
        sg::Comm::sendto(hosts[flow.source], hosts[flow.target], flow.bytes);
        flow.end = sg::Engine::get_clock();
      });
    }
  });

  std::clock_t began = std::clock();
  engine.run();
  std::printf("%f\n", double(std::clock() - began) / CLOCKS_PER_SEC);
  for (const Flow& flow : flows) std::printf("%.9f\n", flow.end);
}
