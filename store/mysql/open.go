package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/internal/dsn"
	"github.com/slowmode/slowmode/store/internal/format"
	"github.com/slowmode/slowmode/store/internal/sqlstore"
)

const poolSize = 4

// Open connects to mysql://user:password@host:port/database and makes missing
// tables. The URL takes the options tls (true, skip-verify, preferred or false),
// tls_ca, tls_cert, tls_key and socket, and those of the driver.
func Open(ctx context.Context, url string) (store.Store, error) {
	config, files, err := parse(url)
	if err == nil && config.TLS != nil {
		err = files.Load(config.TLS)
	}
	if err != nil {
		return nil, fmt.Errorf("mysql: %w", err)
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("mysql: %w", err)
	}
	pool := sql.OpenDB(readCommittedConnector{connector})
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	s, err := start(ctx, "mysql "+config.Addr, &database{pool: pool, owned: true})
	if err != nil {
		_ = pool.Close()
	}
	return s, err
}

// readCommittedConnector sets the isolation level once for each connection, which
// saves every transaction a statement. The driver's option for it has a name
// that differs between servers.
type readCommittedConnector struct{ driver.Connector }

func (c readCommittedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, `SET SESSION `+readCommitted, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// New keeps the rows in the caller's pool, which Close leaves open. It makes
// missing tables. With multiStatements=true an update takes two round trips
// instead of nine.
func New(ctx context.Context, pool *sql.DB) (store.Store, error) {
	return start(ctx, "mysql", &database{pool: pool})
}

// CheckURL reports what Open would find wrong with url, without connecting.
func CheckURL(url string) error {
	_, _, err := parse(url)
	return err
}

func parse(url string) (*mysql.Config, dsn.TLSFiles, error) {
	u, err := dsn.Parse(url)
	if err != nil {
		return nil, dsn.TLSFiles{}, err
	}
	files := u.TakeTLSFiles()
	config, err := configure(u, files)
	return config, files, err
}

func configure(u *dsn.URL, files dsn.TLSFiles) (*mysql.Config, error) {
	switch {
	case u.Scheme != "mysql" && u.Scheme != "mariadb":
		return nil, errors.New("the URL must begin with mysql://")
	case u.Path == "":
		return nil, errors.New("the URL names no database: write mysql://user:password@host/database")
	case len(u.Hosts) > 1:
		return nil, errors.New("the URL may name only one host")
	}
	mode, socket := u.Take("tls", "ssl", "ssl-mode", "ssl_mode", "sslmode"), u.Take("socket", "unix_socket")
	user, password := cmp.Or(u.Take("user"), u.User), cmp.Or(u.Take("password"), u.Password)
	config, err := mysql.ParseDSN("/?" + u.Options.Encode())
	if err != nil {
		return nil, fmt.Errorf("an option in the URL is not valid: %w", err)
	}
	config.User, config.Passwd, config.DBName = user, password, u.Path
	config.Net, config.Addr = "unix", socket
	if socket == "" {
		u.Hosts[0] = strings.TrimSuffix(strings.TrimPrefix(u.Hosts[0], "tcp("), ")") // the driver's own notation
		addresses, err := u.Addresses("3306")
		if err != nil {
			return nil, err
		}
		config.Net, config.Addr = "tcp", addresses[0]
	}
	config.Timeout = cmp.Or(config.Timeout, dsn.ConnectTimeout)
	config.MultiStatements = true
	config.RejectReadOnly = true // reconnect, and so find the new primary after a failover
	config.Logger = &mysql.NopLogger{}
	if config.Params == nil {
		config.Params = map[string]string{}
	}
	config.Params["autocommit"] = "1"
	return config, configureTLS(config, mode, files)
}

// configureTLS takes the driver's words for a mode and those of the mysql client.
func configureTLS(config *mysql.Config, mode string, files dsn.TLSFiles) error {
	if mode == "" && files != (dsn.TLSFiles{}) {
		mode = "true"
	}
	switch strings.ReplaceAll(strings.ToLower(mode), "_", "-") {
	case "false", "disable", "disabled":
	case "", "prefer", "preferred":
		config.TLS = &tls.Config{InsecureSkipVerify: true}
		config.AllowFallbackToPlaintext = true
	case "skip-verify":
		config.TLS = &tls.Config{InsecureSkipVerify: true}
	case "require", "required":
		config.TLS = &tls.Config{InsecureSkipVerify: true}
		if files.CA != "" {
			config.TLS = verifyIssuer()
		}
	case "verify-ca":
		config.TLS = verifyIssuer()
	case "true", "verify-full", "verify-identity":
		config.TLS = &tls.Config{}
	default:
		return errors.New("the option tls must be true, skip-verify, preferred or false")
	}
	return nil
}

// verifyIssuer checks who signed the server's certificate, but not the name in it,
// which in those that MySQL makes for itself is no host's.
func verifyIssuer() *tls.Config {
	config := &tls.Config{InsecureSkipVerify: true}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(cert)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
	return config
}

func start(ctx context.Context, name string, db *database) (store.Store, error) {
	ctx, cancel := dsn.Opening(ctx)
	defer cancel()
	if err := db.prepare(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	_, err := db.pool.ExecContext(ctx, `DO 1; DO 2`)
	db.multiStatements = err == nil
	return sqlstore.New(name, db), nil
}

var schema = []string{
	`CREATE TABLE IF NOT EXISTS slowmode_rows (id BIGINT PRIMARY KEY, value MEDIUMBLOB NOT NULL, expires BIGINT NOT NULL) ENGINE = InnoDB`,
	`CREATE TABLE IF NOT EXISTS slowmode_format (version INT PRIMARY KEY) ENGINE = InnoDB`,
	fmt.Sprintf(`INSERT INTO slowmode_format VALUES (%d) ON DUPLICATE KEY UPDATE version = version`, format.Version),
}

// prepare checks the format and makes what is missing. Where nothing is, the
// user needs no right to create tables.
func (d *database) prepare(ctx context.Context) error {
	var version sql.Null[int]
	err := d.pool.QueryRowContext(ctx, `SELECT max(version) FROM slowmode_format`).Scan(&version)
	if version.Valid {
		if err := format.Check(version.V); err != nil {
			return err
		}
		if _, err = d.pool.ExecContext(ctx, `SELECT 1 FROM slowmode_rows LIMIT 0`); err == nil {
			return nil
		}
	}
	if err != nil && errorNumber(err) != noSuchTable {
		return err
	}
	for _, statement := range schema {
		if _, err := d.pool.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
