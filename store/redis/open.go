package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/internal/dsn"
	"github.com/slowmode/slowmode/store/internal/format"
)

// Open connects to one of
//
//	redis://user:password@host:port/db
//	redis+sentinel://user:password@host:port,host:port/master/db
//	redis+cluster://user:password@host:port,host:port
//	redis+unix://user:password@/path?db=0
//
// with rediss in place of redis for TLS, or valkey and valkeys. The first form
// may also name a node of a Cluster. The options are tls_ca, tls_cert, tls_key,
// skip_verify, sentinel_username and sentinel_password.
//
// The client library logs failed connections through its one global logger,
// which Open leaves as it is: see [redis.SetLogger].
func Open(ctx context.Context, url string) (store.Store, error) {
	target, err := parse(url)
	if err == nil && target.options.TLSConfig != nil {
		err = target.files.Load(target.options.TLSConfig)
	}
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	ctx, cancel := dsn.Opening(ctx)
	defer cancel()
	s := &redisStore{name: "redis " + strings.Join(target.options.Addrs, ","), owned: true, mindsDeadlines: true}
	s.client = target.connect()
	err = s.start(ctx)
	if errors.Is(err, errClusterNode) && target.options.DB == 0 {
		_ = s.Close()
		s.client = redis.NewClusterClient(target.options.Cluster())
		err = s.start(ctx)
	}
	if err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return s, nil
}

// New keeps the rows through the caller's client, which Close leaves open. Its
// retry and timeout settings need no change.
func New(ctx context.Context, client redis.UniversalClient) (store.Store, error) {
	ctx, cancel := dsn.Opening(ctx)
	defer cancel()
	s := &redisStore{name: "redis", client: client}
	if err := s.start(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return s, nil
}

// CheckURL reports what Open would find wrong with url, without connecting.
func CheckURL(url string) error {
	_, err := parse(url)
	return err
}

var errClusterNode = errors.New("the server is part of a Cluster, and needs a cluster client")

// start checks the server and its format, and runs the script on every slot. That
// proves the user's rights and reads the clocks.
func (s *redisStore) start(ctx context.Context) error {
	switch s.client.(type) {
	case *redis.ClusterClient, *redis.Ring:
		s.sharded = true
	default:
		client := s.client
		err := s.within(ctx, func() error { return client.Exists(ctx, leaseNames[0], leaseNames[1]).Err() })
		if redis.HasErrorPrefix(err, "CROSSSLOT") {
			return errClusterNode
		} else if err != nil {
			return err
		}
	}
	if err := s.checkFormat(ctx); err != nil {
		return err
	}
	keys := make([]store.Key, len(tags))
	for i := range keys {
		keys[i] = store.Key(i)
	}
	return s.newUpdate(keys).run(ctx, func(time.Time, []store.Row) {})
}

func (s *redisStore) checkFormat(ctx context.Context) error {
	return s.within(ctx, func() error {
		version, err := s.client.Get(ctx, formatKey).Int()
		if errors.Is(err, redis.Nil) {
			return s.client.SetNX(ctx, formatKey, format.Version, 0).Err()
		} else if err != nil {
			return err
		}
		return format.Check(version)
	})
}
