package cluster

import (
	"fmt"
	"strings"

	"github.com/tutti-mpi/tutti/test/peer"
)

// StartSSH starts sshd on every host but Head. Commands made afterwards find,
// in $SSH_CONFIG, the file with which "ssh -F" logs in to them as root.
func (c *Cluster) StartSSH() {
	c.t.Helper()
	for _, program := range []string{"ssh", "ssh-keygen", "/usr/sbin/sshd"} {
		peer.NeedProgram(c.t, program)
	}
	c.Write("sshd_config", fmt.Sprintf(`HostKey %[1]s/host
AuthorizedKeysFile %[1]s/user.pub
AuthenticationMethods publickey
PidFile none
StrictModes no
UsePAM no
`, c.Dir))
	c.env = append(c.env, "SSH_CONFIG="+c.Write("ssh_config", fmt.Sprintf(`BatchMode yes
IdentitiesOnly yes
IdentityAgent none
IdentityFile %[1]s/user
KexAlgorithms curve25519-sha256
UserKnownHostsFile %[1]s/known_hosts
`, c.Dir)))
	c.Run(Head, fmt.Sprintf(`mkdir /run/sshd
for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "* $(cat host.pub)" >known_hosts
for host in %s; do
	./rsh $host /usr/sbin/sshd -f "$PWD/sshd_config"
	ssh -F ssh_config -o ConnectionAttempts=10 $host true
done
`, strings.Join(c.Hosts, " ")))
}
