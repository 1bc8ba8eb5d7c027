//go:build services

package harness

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

// ZooKeeper is one server. Its tick is 500 ms, so it grants session timeouts from 1 to 10 s.
type ZooKeeper struct {
	*Process
	Addr string

	dataDir string
}

// StartZooKeeper starts a standalone server with extra lines of zoo.cfg.
func StartZooKeeper(t testing.TB, settings ...string) *ZooKeeper {
	t.Helper()
	z, command := prepareZooKeeper(t, "org.apache.zookeeper.server.ZooKeeperServerMain", settings)
	command.Ready = z.ready
	z.Process = Start(t, command)
	return z
}

// StartZooKeeperTLS starts a standalone server that also listens at secureAddr, for clients with a certificate.
func StartZooKeeperTLS(t testing.TB, certs *Certs) (z *ZooKeeper, secureAddr string) {
	t.Helper()
	port := FreePort(t)
	return StartZooKeeper(t, fmt.Sprint("secureClientPort=", port), "secureClientPortAddress=127.0.0.1",
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
		"ssl.keyStore.location="+certs.Server.BundleFile, "ssl.keyStore.type=PEM",
		"ssl.trustStore.location="+certs.CAFile, "ssl.trustStore.type=PEM"), loopback(port)
}

// StartZooKeeperEnsemble starts three servers, and waits until all serve. Restart does not wait for one.
func StartZooKeeperEnsemble(t testing.TB) (servers []*ZooKeeper) {
	t.Helper()
	const size = 3
	settings := []string{"initLimit=60", "syncLimit=20"}
	for id := range size {
		settings = append(settings, fmt.Sprintf("server.%d=%s:%d", id+1, FreeAddr(t), FreePort(t)))
	}
	for id := range size {
		z, command := prepareZooKeeper(t, "org.apache.zookeeper.server.quorum.QuorumPeerMain", settings)
		must(t, os.Mkdir(z.dataDir, 0o700))
		writeFile(t, z.dataDir, "myid", fmt.Sprint(id+1))
		z.Process, servers = Start(t, command), append(servers, z)
	}
	for _, z := range servers {
		Eventually(t, func() error { return z.ready("") })
	}
	return servers
}

func prepareZooKeeper(t testing.TB, mainClass string, settings []string) (*ZooKeeper, Command) {
	t.Helper()
	dir, port := tempDir(t, "zookeeper"), FreePort(t)
	z := &ZooKeeper{Addr: loopback(port), dataDir: dir + "/data"}
	config := writeFile(t, dir, "zoo.cfg", lines(append([]string{
		"tickTime=500", "dataDir=" + z.dataDir, fmt.Sprint("clientPort=", port), "clientPortAddress=127.0.0.1",
		"admin.enableServer=false", "maxClientCnxns=0", "forceSync=no",
	}, settings...)))
	var jars []string
	for _, jar := range []string{"zookeeper.jar", "slf4j-simple.jar", "netty-codec.jar"} { // The last is for TLS.
		jars = append(jars, installed(t, "zookeeper", jar))
	}
	return z, Command{Name: "ZooKeeper", Args: java("256m", strings.Join(jars, ":"), mainClass, config)}
}

// RestartEmpty is Restart, with all that the server held lost.
func (z *ZooKeeper) RestartEmpty(t testing.TB) {
	t.Helper()
	z.Kill(t)
	must(t, os.RemoveAll(z.dataDir))
	z.Restart(t)
}

func (z *ZooKeeper) ready(string) error {
	_, err := z.Status()
	return err
}

// Status is the answer to the command srvr, or an error if the server is not serving.
func (z *ZooKeeper) Status() (string, error) {
	conn, err := net.Dial("tcp", z.Addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(2 * time.Second)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	if err == nil && !strings.Contains(string(reply), "Mode:") {
		err = fmt.Errorf("srvr gives %q", reply)
	}
	return string(reply), err
}
