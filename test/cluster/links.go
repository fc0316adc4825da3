package cluster

import (
	"fmt"
	"strings"
)

// The functions here return scripts, for Run or Try.

// Shape is a script for Head. It limits the links of hosts to a rate each way, frame headers
// included, behind queues of 20 ms.
func Shape(megabits int, hosts ...string) string {
	return fmt.Sprintf(`for n in %s; do
	tc qdisc replace dev $n root %[2]s
	tc -n $n qdisc replace dev eth0 root %[2]s
done`, strings.Join(hosts, " "), fmt.Sprintf("tbf rate %dmbit burst 72kb latency 20ms", megabits))
}

// Faults are the chances, from 0 to 1, of what may happen to a UDP datagram that reaches a host.
type Faults struct{ Loss, Delay, Duplication float64 }

// Impair is a script for Head. It gives hosts the faults in place of any earlier ones. It needs
// no netem: filters pick datagrams at random, and send them astray or on a slow detour.
func Impair(f Faults, hosts ...string) string {
	// Without gso_max_segs, a filter would see many datagrams as one.
	script := `for n in ` + strings.Join(hosts, " ") + `; do
	if ! ip -n $n link show astray >/dev/null 2>&1; then
		ip link set $n gso_max_segs 1
		printf 'link add %s up type veth peer name %s\nlink set %s up\n' astray void void detour back back | ip -n $n -batch -
		tc -n $n -batch - <<-END
		qdisc add dev detour root tbf rate 50mbit burst 2kb latency 20ms
		qdisc add dev back clsact
		filter add dev back ingress protocol ip u32 match u32 0 0 action mirred ingress redirect dev eth0
		qdisc add dev eth0 clsact
		END
	fi
	tc -n $n filter del dev eth0 ingress
`
	for i, action := range [...]string{"redirect dev astray", "redirect dev detour", "mirror dev detour"} {
		if chance := [...]float64{f.Loss, f.Delay, f.Duplication}[i]; chance > 0 {
			// In classic BPF: match if the protocol is UDP and a random number is at most the limit.
			program := fmt.Sprintf("6,48 0 0 23,21 0 3 17,32 0 0 4294963256,37 1 0 %d,6 0 0 4294967295,6 0 0 0", uint32(chance*(1<<32-1)))
			script += fmt.Sprintf("\ttc -n $n filter add dev eth0 ingress prio %d protocol ip bpf bytecode '%s' action mirred egress %s\n", i+1, program, action)
		}
	}
	return script + "done"
}

// Sent returns the bytes that the hosts have sent so far.
func (c *Cluster) Sent(hosts ...string) (total int) {
	c.t.Helper()
	for line := range strings.Lines(c.Run(Head, "cat /proc/net/dev")) {
		for _, host := range hosts {
			var bytes int // what the bridge's end of the link has received
			if n, _ := fmt.Sscanf(strings.TrimSpace(line), host+": %d", &bytes); n == 1 {
				total += bytes
			}
		}
	}
	return total
}
