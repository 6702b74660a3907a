package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A Wiki is a running DokuWiki. Anybody may edit and register, and users may
// upload. Its users are alice and bob, whose passwords are their names and "pass".
type Wiki struct {
	URL  string
	Conf string // the folder of settings; local.protected.php is left for the test to write
	Data string // the folder of pages, media and change logs
}

// DokuWiki starts a private copy of Debian's DokuWiki.
func DokuWiki(t testing.TB) *Wiki {
	t.Helper()
	php := Need(t, "php")
	root := copyApp(t, "dokuwiki")
	wiki := &Wiki{Conf: filepath.Join(root, "conf"), Data: filepath.Join(root, "data")}

	// Without Debian's preload.php, DokuWiki looks for conf/ and data/ in its own folder.
	if err := os.Remove(filepath.Join(root, "inc", "preload.php")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"attic", "cache", "index", "locks", "log", "media", "media_attic", "media_meta", "meta", "pages", "tmp"} {
		WriteFile(t, filepath.Join(wiki.Data, name, "_dummy"), "")
	}
	for _, name := range []string{
		"dokuwiki.php", "license.php", "mediameta.php", "plugins.required.php", "acronyms.conf", "entities.conf",
		"interwiki.conf", "mime.conf", "scheme.conf", "smileys.conf", "wordblock.conf",
	} {
		defaults, err := os.ReadFile(filepath.Join("/etc/dokuwiki", name))
		if err != nil {
			t.Fatal(err)
		}
		WriteFile(t, filepath.Join(wiki.Conf, name), string(defaults))
	}
	WriteFile(t, filepath.Join(wiki.Conf, "local.php"), fmt.Sprintf(wikiSettings, wiki.Data))
	WriteFile(t, filepath.Join(wiki.Conf, "acl.auth.php"), "* @ALL 4\n* @user 8\n")
	Run(t, exec.Command(php, "-r", wikiUsers, filepath.Join(wiki.Conf, "users.auth.php")))

	wiki.URL = ServePHP(t, root)
	return wiki
}

const wikiSettings = `<?php
$conf['savedir'] = '%s';
$conf['useacl'] = 1;
$conf['autopasswd'] = 0;
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
$conf['remote'] = 1;
$conf['remoteuser'] = '';
`

const wikiUsers = `
foreach (['alice', 'bob'] as $name) {
	$hash = password_hash($name . 'pass', PASSWORD_BCRYPT);
	file_put_contents($argv[1], "$name:$hash:$name:$name@example.test:user\n", FILE_APPEND);
}`
