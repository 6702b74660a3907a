package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/internal/dsn"
	"github.com/slowmode/slowmode/store/internal/format"
	"github.com/slowmode/slowmode/store/internal/sqlstore"
)

// Open connects to postgres://user:password@host:port/database, which takes
// libpq's options, such as sslmode and sslrootcert. It makes missing tables.
func Open(ctx context.Context, url string) (store.Store, error) {
	u, err := dsn.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	config, err := configure(u)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	db := &database{pool: pool, owned: true}
	s, err := start(ctx, db)
	if err != nil {
		_ = db.Close()
	}
	return s, err
}

// New keeps the rows in the caller's pool, which Close leaves open. It makes
// missing tables.
func New(ctx context.Context, pool *pgxpool.Pool) (store.Store, error) {
	return start(ctx, &database{pool: pool})
}

// CheckURL reports what Open would find wrong with url, without connecting.
func CheckURL(url string) error {
	u, err := dsn.Parse(url)
	if err != nil {
		return err
	}
	u.Take("sslrootcert", "sslcert", "sslkey") // the driver would read these files
	_, err = configure(u)
	return err
}

func configure(u *dsn.URL) (*pgxpool.Config, error) {
	if u.Scheme != "postgres" && u.Scheme != "postgresql" {
		return nil, errors.New("the URL must begin with postgres://")
	}
	config, err := pgxpool.ParseConfig(u.Canonical())
	if err != nil {
		// The driver's message quotes the URL first.
		if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			e.ConnString = ""
			return nil, fmt.Errorf("the URL is not valid: %s", strings.TrimPrefix(e.Error(), "cannot parse ``: "))
		}
		return nil, errors.New("the URL is not valid")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = dsn.ConnectTimeout
	}
	if params := config.ConnConfig.RuntimeParams; params["application_name"] == "" {
		params["application_name"] = "slowmode"
	}
	return config, nil
}

func start(ctx context.Context, db *database) (store.Store, error) {
	ctx, cancel := dsn.Opening(ctx)
	defer cancel()
	config := db.pool.Config().ConnConfig
	name := fmt.Sprintf("postgres %s:%d", config.Host, config.Port)
	if err := db.prepare(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return sqlstore.New(name, db), nil
}

// The fill factor leaves room to update a row within its page, without touching the index.
var schema = fmt.Sprintf(`
	CREATE TABLE IF NOT EXISTS slowmode_rows (id bigint PRIMARY KEY, value bytea NOT NULL, expires bigint NOT NULL) WITH (fillfactor = 70);
	CREATE TABLE IF NOT EXISTS slowmode_format (version integer PRIMARY KEY);
	INSERT INTO slowmode_format SELECT %d WHERE NOT EXISTS (SELECT FROM slowmode_format)`, format.Version)

// prepare checks the format and makes what is missing. Where nothing is, the
// user needs no right to create tables.
func (d *database) prepare(ctx context.Context) error {
	return pgx.BeginTxFunc(ctx, d.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		// IF NOT EXISTS alone fails when two instances start together.
		const lock = `SET LOCAL idle_in_transaction_session_timeout = '5s'; SELECT pg_advisory_xact_lock(x'736c6f776d6f6465'::bigint)`
		if _, err := tx.Exec(ctx, lock); err != nil {
			return err
		}
		var hasFormat, hasRows bool
		err := tx.QueryRow(ctx, `SELECT to_regclass('slowmode_format') IS NOT NULL, to_regclass('slowmode_rows') IS NOT NULL`).Scan(&hasFormat, &hasRows)
		if err != nil {
			return err
		}
		if hasFormat {
			var version int
			if err := tx.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM slowmode_format`).Scan(&version); err != nil {
				return err
			}
			if err := format.Check(version); err != nil || hasRows {
				return err
			}
		}
		_, err = tx.Exec(ctx, schema)
		return err
	})
}
