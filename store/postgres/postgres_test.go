package postgres_test

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/slowmode/slowmode/internal/testenv"
	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/internal/faulttest"
	"github.com/slowmode/slowmode/store/postgres"
	"github.com/slowmode/slowmode/store/storetest"
)

var open = faulttest.Opener(postgres.Open)

func TestPostgres(t *testing.T) {
	// The strictest default must not disturb the store.
	db, certFile := testenv.Postgres(t, "--fsync=off", "--default_transaction_isolation=serializable", "--autovacuum=off")
	pool, err := pgxpool.New(t.Context(), db.URL+"&pool_max_conns=1")
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	ask := func(t *testing.T, query string) (answer string) {
		t.Helper()
		if err := pool.QueryRow(t.Context(), query).Scan(&answer); err != nil {
			t.Fatal(err)
		}
		return answer
	}

	t.Run("suite", func(t *testing.T) { storetest.Run(t, open.At(db.URL)) })
	t.Run("tables", func(t *testing.T) { faulttest.Tables(t, stdlib.OpenDBFromPool(pool), db.URL, open) })

	t.Run("the app's pool", func(t *testing.T) {
		s := faulttest.Opener(func(ctx context.Context, _ string) (store.Store, error) { return postgres.New(ctx, pool) }).Must(t, "")
		storetest.Put(t, s, "hit", 0, storetest.Keys(2)...)
		if err := s.Close(); err != nil {
			t.Error(err)
		}
		if got := ask(t, `SELECT current_setting('enable_seqscan') || current_setting('idle_in_transaction_session_timeout')`); got != "on0" {
			t.Errorf("the pool's settings are now %q", got)
		}
	})

	t.Run("polling takes no lock and writes nothing", func(t *testing.T) {
		s, keys := open.Must(t, db.URL), storetest.Keys(2)
		storetest.Put(t, s, "settings", 0, keys[0])
		storetest.Get(t, s, keys...)
		const nextTransaction = `SELECT pg_snapshot_xmax(pg_current_snapshot())::text`
		before := ask(t, nextTransaction)
		storetest.Get(t, s, keys...)
		if after := ask(t, nextTransaction); after != before {
			t.Errorf("transaction ids went from %s to %s", before, after)
		}
	})

	t.Run("a user who may not create tables, with an odd password", func(t *testing.T) {
		const password = `p@ss/w:rd?#% é`
		if _, err := pool.Exec(t.Context(), `CREATE USER app PASSWORD '`+password+`'; GRANT ALL ON slowmode_rows, slowmode_format TO app`); err != nil {
			t.Fatal(err)
		}
		u := url.URL{Scheme: "postgresql", User: url.UserPassword("app", password), Host: db.Addr, Path: "postgres"}
		storetest.Put(t, open.Must(t, u.String()), "hit", 0, storetest.Keys(1)...)
	})

	t.Run("without prepared statements, as behind a pooler", func(t *testing.T) {
		s, keys := open.Must(t, db.URL+"&default_query_exec_mode=exec"), storetest.Keys(2)
		storetest.Put(t, s, "hit", 0, keys...)
		if got := storetest.Get(t, s, keys...)[1].Value; string(got) != "hit" {
			t.Errorf("the row is %q", got)
		}
	})

	t.Run("TLS", func(t *testing.T) {
		verified := strings.Replace(db.URL, "disable", "verify-full", 1)
		open.Fails(t, verified, "certificate")
		storetest.Put(t, open.Must(t, verified+"&sslrootcert="+certFile), "hit", 0, storetest.Keys(1)...)
	})

	faulttest.Run(t, db, open)
}
