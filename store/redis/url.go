package redis

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/slowmode/slowmode/store/internal/dsn"
)

// target is what a URL says.
type target struct {
	topology string // "", "unix", "sentinel" or "cluster"
	options  redis.UniversalOptions
	files    dsn.TLSFiles
}

func (t *target) connect() redis.UniversalClient {
	switch t.topology {
	case "sentinel":
		return redis.NewFailoverClient(t.options.Failover())
	case "cluster":
		return redis.NewClusterClient(t.options.Cluster())
	}
	return redis.NewClient(t.options.Simple()) // takes an address that begins with / for a socket
}

var errScheme = errors.New("the URL must begin with redis://, rediss://, redis+sentinel://, redis+cluster:// or redis+unix://")

func parse(url string) (*target, error) {
	u, err := dsn.Parse(url)
	if err != nil {
		return nil, err
	}
	t := &target{files: u.TakeTLSFiles(), options: redis.UniversalOptions{
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		// The guard has its own policy for outages, and wants to hear of them at once.
		ContextTimeoutEnabled: true,
		MaxRetries:            -1,
		DialerRetries:         1,
		DialTimeout:           dsn.ConnectTimeout,
		ReadTimeout:           5 * time.Second,
	}}
	var protocol string
	protocol, t.topology, _ = strings.Cut(strings.Replace(u.Scheme, "-", "+", 1), "+")
	if err := t.readTLS(protocol, u); err != nil {
		return nil, err
	}
	if err := t.readLocation(u); err != nil {
		return nil, err
	}
	t.readCredentials(u)
	t.options.ClientName = u.Take("client_name")
	if unknown := slices.Sorted(maps.Keys(u.Options)); len(unknown) > 0 {
		return nil, fmt.Errorf("the URL has the unknown option %q", unknown[0])
	}
	return t, nil
}

func (t *target) readTLS(protocol string, u *dsn.URL) error {
	skipVerify, err := strconv.ParseBool(cmp.Or(u.Take("skip_verify"), "false"))
	if err != nil {
		return errors.New("the option skip_verify must be true or false")
	}
	switch protocol {
	case "rediss", "valkeys":
		t.options.TLSConfig = &tls.Config{InsecureSkipVerify: skipVerify}
	case "redis", "valkey":
		if skipVerify || t.files != (dsn.TLSFiles{}) {
			return errors.New("the URL has TLS options: begin it with rediss")
		}
	default:
		return errScheme
	}
	return nil
}

// readLocation also understands go-redis's own options, master_name and addr.
func (t *target) readLocation(u *dsn.URL) (err error) {
	o := &t.options
	u.Hosts = append(u.Hosts, u.Options["addr"]...)
	u.Options.Del("addr")
	if o.MasterName = u.Take("master_name"); o.MasterName != "" {
		t.topology = "sentinel"
	} else if t.topology == "" && len(u.Hosts) > 1 {
		t.topology = "cluster"
	}
	db := u.Path
	switch t.topology {
	case "", "cluster":
		o.Addrs, err = u.Addresses("6379")
	case "sentinel":
		if o.MasterName == "" {
			o.MasterName, db, _ = strings.Cut(u.Path, "/")
		}
		if o.MasterName == "" {
			return errors.New("the URL names no master: write redis+sentinel://host:port,host:port/master")
		}
		o.Addrs, err = u.Addresses("26379")
	case "unix":
		if u.Path == "" || u.Hosts[0] != "" {
			return errors.New("the URL names no socket: write redis+unix:///path")
		}
		o.Addrs, db = []string{"/" + u.Path}, ""
	default:
		return errScheme
	}
	if err != nil {
		return err
	}
	if o.DB, err = strconv.Atoi(cmp.Or(u.Take("db"), strings.TrimSuffix(db, "/"), "0")); err != nil || o.DB < 0 {
		return errors.New("the database in the URL must be a number, as in redis://host/0")
	}
	if t.topology == "cluster" && o.DB != 0 {
		return errors.New("a Cluster has only database 0: set a namespace to keep sites apart")
	}
	return nil
}

func (t *target) readCredentials(u *dsn.URL) {
	o := &t.options
	o.Username, o.Password = u.User, u.Password
	// A sentinel without a password accepts any for its default user.
	if u.User == "" || u.User == "default" {
		o.SentinelPassword = u.Password
	}
	if u.Options.Has("password") { // as in go-redis, which leaves the front of the URL to the sentinels
		o.SentinelUsername, o.SentinelPassword = u.User, u.Password
		o.Password = u.Take("password")
		if t.topology == "sentinel" {
			o.Username = ""
		}
	}
	o.Username = cmp.Or(u.Take("username"), o.Username)
	o.SentinelUsername = cmp.Or(u.Take("sentinel_username"), o.SentinelUsername)
	o.SentinelPassword = cmp.Or(u.Take("sentinel_password"), o.SentinelPassword)
}
