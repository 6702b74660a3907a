package testenv

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Redis starts a Redis server that keeps nothing on disk, with args added to its
// command line. SLOWMODE_TEST_REDIS may name another program, such as valkey-server.
func Redis(t testing.TB, args ...string) *Database {
	t.Helper()
	port := FreePort(t)
	db := &Database{t: t, Addr: loopback(port), ready: "Ready to accept connections"}
	db.URL = fmt.Sprintf("redis://:%s@%s", DatabasePassword, db.Addr)
	db.command = append([]string{
		redisProgram(t, "redis-server"), "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", t.TempDir(), "--save", "",
		"--requirepass", DatabasePassword, "--masterauth", DatabasePassword, "--repl-diskless-sync-delay", "0",
	}, args...)
	db.Restart()
	return db
}

func redisProgram(t testing.TB, name string) string {
	t.Helper()
	return Need(t, cmp.Or(os.Getenv("SLOWMODE_TEST_REDIS"), name))
}

// RedisCommand sends a command to a Redis server or sentinel, and returns the answer as text.
func (d *Database) RedisCommand(args ...string) string {
	d.t.Helper()
	cmd := exec.Command(Need(d.t, "redis-cli"), append([]string{"--no-auth-warning", "-a", DatabasePassword, "-p", d.port()}, args...)...)
	output, _ := cmd.CombinedOutput() // a failure shows in the text
	return strings.TrimSpace(string(output))
}

func (d *Database) port() string {
	_, port, _ := net.SplitHostPort(d.Addr)
	return port
}

func (d *Database) await(want string, command ...string) {
	d.t.Helper()
	Eventually(d.t, fmt.Sprintf("%s to report %q", d.Addr, want), func() bool {
		return strings.Contains(d.RedisCommand(command...), want)
	})
}

// RedisSentinel starts a master, its replica, and a sentinel that fails over soon
// after the master dies. The sentinel's URL is that of the store.
func RedisSentinel(t testing.TB) (sentinel, master, replica *Database) {
	t.Helper()
	program := redisProgram(t, "redis-sentinel")
	master = Redis(t)
	replica = Redis(t, "--replicaof", "127.0.0.1", master.port())
	master.await("state=online", "info", "replication")
	replica.await("master_link_status:up", "info", "replication")

	port, dir := FreePort(t), t.TempDir()
	config := filepath.Join(dir, "sentinel.conf")
	WriteFile(t, config, fmt.Sprintf(`bind 127.0.0.1
port %d
dir %q
requirepass %s
sentinel monitor main 127.0.0.1 %s 1
sentinel auth-pass main %[3]s
sentinel down-after-milliseconds main 2000
sentinel failover-timeout main 5000
`, port, dir, DatabasePassword, master.port()))
	sentinel = &Database{t: t, Addr: loopback(port), ready: "+slave ", command: []string{program, config, "--sentinel"}}
	sentinel.URL = fmt.Sprintf("redis+sentinel://:%s@%s/main", DatabasePassword, sentinel.Addr)
	sentinel.Restart()
	return sentinel, master, replica
}

// RedisCluster starts a cluster of three masters, and returns its URL and them.
func RedisCluster(t testing.TB) (url string, masters []*Database) {
	t.Helper()
	const size, slots = 3, 16384
	var addrs []string
	for i := range size {
		master := clusterNode(t)
		master.RedisCommand("cluster", "addslotsrange", strconv.Itoa(i*slots/size), strconv.Itoa((i+1)*slots/size-1))
		master.RedisCommand("cluster", "set-config-epoch", strconv.Itoa(i+1))
		master.meet(masters)
		masters, addrs = append(masters, master), append(addrs, master.Addr)
	}
	for _, master := range masters {
		master.await("cluster_state:ok", "cluster", "info")
	}
	return fmt.Sprintf("redis+cluster://:%s@%s", DatabasePassword, strings.Join(addrs, ",")), masters
}

// RedisClusterReplica adds to the cluster of masters a replica of one of them.
func RedisClusterReplica(t testing.TB, masters []*Database, of *Database) *Database {
	t.Helper()
	replica := clusterNode(t)
	replica.meet(masters)
	replica.await("OK", "cluster", "replicate", of.RedisCommand("cluster", "myid"))
	replica.await("master_link_status:up", "info", "replication")
	id := replica.RedisCommand("cluster", "myid")
	Eventually(t, "every master to know the replica", func() bool {
		return !slices.ContainsFunc(masters, func(master *Database) bool {
			return !strings.Contains(master.RedisCommand("cluster", "replicas", of.RedisCommand("cluster", "myid")), id)
		})
	})
	return replica
}

func clusterNode(t testing.TB) *Database {
	t.Helper()
	return Redis(t, "--cluster-enabled", "yes", "--cluster-node-timeout", "3000", "--cluster-replica-validity-factor", "0")
}

func (d *Database) meet(others []*Database) {
	d.t.Helper()
	for _, other := range others {
		d.RedisCommand("cluster", "meet", "127.0.0.1", other.port())
	}
}
