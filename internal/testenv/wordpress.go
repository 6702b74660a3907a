package testenv

import (
	"database/sql"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	_ "github.com/go-sql-driver/mysql" // for Blog.DB
)

// A Blog is a running WordPress. Anybody may sign up, and comment on post 1,
// /hello-world/. Its users are admin, the subscriber alice and the author bob,
// whose passwords are their names and "pass". It sends no mail and no request.
type Blog struct {
	URL     string // where PHP listens
	Plugins string // the folder mu-plugins: a PHP file written there is active at once
	DB      *sql.DB
}

// WordPress starts a private copy of Debian's WordPress, with its own database
// server. siteURL is the address that its visitors use.
func WordPress(t testing.TB, siteURL string) *Blog {
	t.Helper()
	php := Need(t, "php")
	root := copyApp(t, "wordpress")
	database, err := url.Parse(MariaDB(t).URL)
	if err != nil {
		t.Fatal(err)
	}
	name, user := database.Path[1:], database.User.Username()

	blog := &Blog{Plugins: filepath.Join(root, "wp-content", "mu-plugins")}
	WriteFile(t, filepath.Join(root, "wp-config.php"), fmt.Sprintf(blogSettings, database.Host, name, user, DatabasePassword, siteURL))
	WriteFile(t, filepath.Join(blog.Plugins, "offline.php"), blogOffline)
	Run(t, exec.Command(php, "-r", blogInstall, root))
	blog.URL = ServePHP(t, root)

	if blog.DB, err = sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s", user, DatabasePassword, database.Host, name)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = blog.DB.Close() })
	return blog
}

const blogSettings = `<?php
define('DB_HOST', '%s');
define('DB_NAME', '%s');
define('DB_USER', '%s');
define('DB_PASSWORD', '%s');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', '%s');
define('WP_SITEURL', WP_HOME);
define('DISABLE_WP_CRON', true);
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
`

const blogOffline = `<?php
add_filter('pre_wp_mail', fn () => true);
add_filter('pre_http_request', fn () => new WP_Error('no_network', 'This site makes no requests.'));
`

const blogInstall = `
const WP_INSTALLING = true;
$_SERVER['HTTP_HOST'] = 'localhost';
require "$argv[1]/wp-load.php";
require "$argv[1]/wp-admin/includes/upgrade.php";

wp_install('A blog', 'admin', 'admin@example.test', false, '', 'adminpass');
update_option('users_can_register', 1);
update_option('uploads_use_yearmonth_folders', 0);
update_option('permalink_structure', '/%postname%/');
update_option('rewrite_rules', ''); // The first request makes them anew.
foreach (['alice' => 'subscriber', 'bob' => 'author'] as $name => $role) {
	wp_insert_user(['user_login' => $name, 'user_pass' => $name . 'pass', 'user_email' => "$name@example.test", 'role' => $role]);
}`
