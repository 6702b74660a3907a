package redis_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/slowmode/slowmode/internal/testenv"
	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/internal/faulttest"
	"github.com/slowmode/slowmode/store/redis"
	"github.com/slowmode/slowmode/store/storetest"
)

var open = faulttest.Opener(redis.Open)

func TestMain(m *testing.M) {
	logging.Disable()
	m.Run()
}

// stockClient has go-redis's defaults, which resend a command after a lost reply.
func stockClient(t *testing.T, url string) *goredis.Client {
	t.Helper()
	options, err := goredis.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	client := goredis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestOneServer(t *testing.T) {
	t.Parallel()
	db := testenv.Redis(t)
	t.Run("suite", func(t *testing.T) { storetest.Run(t, open.At(db.URL)) })
	faulttest.Run(t, db, open)
}

func TestAppsOwnClient(t *testing.T) {
	t.Parallel()
	db := testenv.Redis(t)
	faulttest.LoseReplies(t, db, func(ctx context.Context, url string) (store.Store, error) {
		return redis.New(ctx, stockClient(t, url))
	})
	client := stockClient(t, db.URL)
	s, err := redis.New(t.Context(), client)
	if err != nil || s.Close() != nil || client.Ping(t.Context()).Err() != nil {
		t.Errorf("the client did not survive New and Close (error: %v)", err)
	}
}

func TestWhatTheServerHolds(t *testing.T) {
	t.Parallel()
	db := testenv.Redis(t)
	s, client, keys := open.Must(t, db.URL+"/3"), stockClient(t, db.URL+"/3"), storetest.Keys(4)
	storetest.Put(t, s, "hit", 0, keys[:2]...)
	storetest.Put(t, s, "hit", time.Hour, keys[:3]...)
	storetest.Put(t, s, "hit", -time.Second, keys[2])
	storetest.Get(t, s, keys...)
	names := client.Keys(t.Context(), "slowmode:{*").Val()
	if len(names) != 2 {
		t.Errorf("the keys are %q, want two", names)
	}
	for _, name := range names {
		if ttl := client.TTL(t.Context(), name).Val(); ttl < 50*time.Minute || ttl > time.Hour {
			t.Errorf("%s lives for %v", name, ttl)
		}
	}

	client.FlushAll(t.Context())
	client.ScriptFlush(t.Context())
	if got := storetest.Get(t, s, keys[0])[0]; got.Value != nil {
		t.Errorf("a flushed row came back as %q", got.Value)
	}
	if err := s.Sweep(t.Context()); err != nil || client.Incr(t.Context(), "slowmode:format").Val() != 2 {
		t.Errorf("the format's number was not put back (error: %v)", err)
	}
	open.Fails(t, db.URL+"/3", "newer slowmode")

	client.ConfigSet(t.Context(), "maxmemory", "1")
	if err := s.Update(t.Context(), keys, faulttest.Append); err == nil || !strings.Contains(err.Error(), "OOM") {
		t.Errorf("writing to a full server: %v", err)
	}
}

func TestLoneCallerNeedsOneScriptCall(t *testing.T) {
	t.Parallel()
	db := testenv.Redis(t)
	s, keys := open.Must(t, db.URL), storetest.Keys(1)
	db.RedisCommand("config", "resetstat")
	for i := range 10 {
		storetest.Put(t, s, strconv.Itoa(i), time.Hour, keys...)
	}
	if stats := db.RedisCommand("info", "commandstats"); !strings.Contains(stats, "cmdstat_evalsha:calls=10,") {
		t.Errorf("ten updates took:\n%s", stats)
	}
}

func TestThawedServerDropsLateWrite(t *testing.T) {
	t.Parallel()
	db := testenv.Redis(t)
	s, keys := open.Must(t, db.URL), storetest.Keys(1)
	db.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if s.Update(ctx, keys, faulttest.Append) == nil {
		t.Error("a frozen server took a write")
	}
	db.Thaw()
	if got := storetest.Get(t, open.Must(t, db.URL), keys...)[0].Value; got != nil {
		t.Errorf("the write that was given up on left %q", got)
	}
}

func TestTLSUsersAndSockets(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "redis") // short enough for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	certFile, keyFile := testenv.DatabaseCertificate(t, dir)
	addr, socket := testenv.FreeAddr(t), filepath.Join(dir, "socket")
	_, port, _ := net.SplitHostPort(addr)
	db := testenv.Redis(t, "--unixsocket", socket, "--tls-port", port, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", certFile)
	db.RedisCommand("acl", "setuser", "app", "on", ">p@ss/#", "~slowmode:*", "+@all", "-@dangerous")

	const user = "://app:p%40ss%2F%23@"
	identity := "?tls_cert=" + certFile + "&tls_key=" + keyFile
	open.Fails(t, "rediss"+user+addr+identity, "certificate")
	open.Fails(t, "rediss"+user+addr+"?tls_ca="+keyFile, "no PEM certificate")
	keys := storetest.Keys(1)
	storetest.Put(t, open.Must(t, db.URL), "hit", 0, keys...)
	for _, url := range []string{
		"rediss" + user + addr + identity + "&tls_ca=" + certFile,
		"valkeys" + user + addr + identity + "&skip_verify=true",
		"valkey" + user + db.Addr + "/0",
		"redis+unix" + user + socket,
	} {
		if got := storetest.Get(t, open.Must(t, url), keys...)[0].Value; string(got) != "hit" {
			t.Errorf("%s: the row is %q", url, got)
		}
	}
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	sentinel, master, replica := testenv.RedisSentinel(t)
	open.Fails(t, sentinel.URL+"-missing", "sentinel")
	open.Must(t, "redis://:"+testenv.DatabasePassword+"@"+sentinel.Addr+"?master_name=main&password="+testenv.DatabasePassword)
	withDeadSentinel := strings.Replace(sentinel.URL, "@", "@"+testenv.FreeAddr(t)+",", 1)
	s, keys := open.Must(t, withDeadSentinel+"/0"), storetest.Keys(1)
	storetest.Put(t, s, "hit", time.Hour, keys...)
	testenv.Eventually(t, "the replica to catch up", func() bool { return replica.RedisCommand("dbsize") == "2" })

	master.Kill()
	faulttest.Recover(t, s)
	if got := storetest.Get(t, s, keys...)[0].Value; string(got) != "hit" {
		t.Errorf("after the failover the row is %q", got)
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	url, masters := testenv.RedisCluster(t)
	t.Run("suite", func(t *testing.T) { storetest.Run(t, open.At(url)) })
	t.Run("stalled instance", func(t *testing.T) { faulttest.Stall(t, open.Must(t, url), open.Must(t, masters[1].URL)) })
	if _, err := redis.New(t.Context(), stockClient(t, masters[0].URL)); err == nil || !strings.Contains(err.Error(), "cluster client") {
		t.Errorf("New with a plain client: %v", err)
	}

	s, keys := open.Must(t, masters[2].URL), storetest.Keys(900)
	for _, master := range masters {
		master.RedisCommand("flushall")
	}
	storetest.Put(t, s, "hit", time.Hour, keys...)
	for _, master := range masters {
		if n, _ := strconv.Atoi(master.RedisCommand("dbsize")); n < 200 {
			t.Errorf("%s holds %d of 900 rows", master.Addr, n)
		}
	}

	replica := testenv.RedisClusterReplica(t, masters, masters[2])
	masters[2].Kill()
	faulttest.Recover(t, s)
	for i, row := range storetest.Get(t, s, keys...) {
		if string(row.Value) != "hit" {
			t.Fatalf("after %s took over, row %d is %q", replica.Addr, i, row.Value)
		}
	}
}
