package match

import (
	"flag"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
)

var (
	phpRequests = flag.Int("php.requests", 2500, "how many spellings to compare with PHP")
	phpSeed     = flag.Uint64("php.seed", 1, "the seed of those spellings")
)

// phpApp acts on whichever way a PHP app may read do_it=save.
const phpApp = `<?php
$json = json_decode(file_get_contents('php://input'), true);
foreach ([$_GET, $_POST, is_array($json) ? $json : []] as $fields) {
	$do = $fields['do_it'] ?? '';
	if (is_array($do)) $do = key($do);
	if (is_string($do) && strtolower(trim($do)) === 'save') exit('<<ran>>');
}`

func TestWhatPHPRunsIsCountedOrRefused(t *testing.T) {
	root := t.TempDir()
	testenv.WriteFile(t, filepath.Join(root, "app", "index.php"), phpApp)
	addr := strings.TrimPrefix(testenv.ServePHP(t, root), "http://")
	s, g := setOf(t, "/app/index.php?do_it=save"), speller{rand.New(rand.NewPCG(*phpSeed, 0))}

	var q Request
	defer q.Close()
	var counted, refused int
	for range *phpRequests {
		row := g.spelling()
		r, err := row.request()
		if err != nil || !phpRuns(t, addr, row.wire()) {
			continue
		}
		q.Reset(s, r)
		switch matched, failure := decide(&q); {
		case failure != nil:
			refused++
		case matched:
			counted++
		default:
			t.Errorf("PHP runs this, and no rule matches: %q", row.wire())
		}
	}
	t.Logf("of %d requests PHP ran %d that were counted and %d that were refused", *phpRequests, counted, refused)
	if counted < *phpRequests/5 {
		t.Error("too few were counted for the comparison to mean much")
	}
}

func phpRuns(t *testing.T, addr, request string) bool {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// PHP hangs up on what it cannot parse, so errors only mean that it did not run.
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, request)
	answer, _ := io.ReadAll(conn)
	return strings.Contains(string(answer), "<<ran>>")
}

// A speller writes do_it=save in odd ways.
type speller struct{ *rand.Rand }

// pick returns the usual choice more often than all the others together.
func (g speller) pick(usual string, others ...string) string {
	if g.IntN(10) < 7 {
		return usual
	}
	return others[g.IntN(len(others))]
}

// damage now and then inserts or drops a byte.
func (g speller) damage(text, alphabet string) string {
	for text != "" && g.IntN(5) == 0 {
		at := g.IntN(len(text))
		if i := g.IntN(len(alphabet) + 2); i < len(alphabet) {
			text = text[:at] + alphabet[i:i+1] + text[at:]
		} else {
			text = text[:at] + text[at+1:]
		}
	}
	return text
}

func (g speller) escape(text, always string) string {
	var out []byte
	for _, c := range []byte(text) {
		if strings.IndexByte(always, c) >= 0 || g.IntN(8) == 0 {
			out = append(out, '%', "0123456789abcdef"[c>>4], "0123456789ABCDEF"[c&15])
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

func (g speller) name() string {
	return g.damage(g.pick("", " ", "  ")+"do"+g.pick("_", ".", " ", "[")+"it"+
		g.pick("", "\x00x", "[save]", "[ save ]x", "[save][", "[save][x]", "[]", "["), " .[]\x00")
}

func (g speller) value() string {
	return g.pick("", " ", "\t", "\x00") + g.pick("save", "SAVE", "x") + g.pick("", " ", "\n", "\x0b")
}

func (g speller) pairs(always string) string {
	return g.damage(g.pick("", "x=%zz&", "do_it=x&", "&", "?", "x=1;")+g.escape(g.name(), always)+"="+g.escape(g.value(), always)+
		g.pick("", "&x", "#", "#&do_it=x", "&do_it[x]=1"), "&=+%;?#")
}

func (g speller) multipart() string {
	nl := g.pick("\r\n", "\n")
	quote := g.pick(`"`, "", "'")
	disposition := g.pick("form-data; ", "", "attachment;", "form-data; name=x; ", `form-data; x="; filename=a"; `, "form-data;\r\n ", `form-data; name="x"; filename="\"; `) +
		g.pick("name=", "NAME=", "name==", "name= ", "name =") + quote + g.name() + quote +
		g.pick("", ";", " x", `; filename=""`, "; filename*=a", "; filename =a", `; x="; filename=a"`, `; filename="a"`, "; name*=x")
	header := g.pick("", "X: y"+nl, "X:"+strings.Repeat("x", 5118)) + g.pick("Content-Disposition: ", "content-disposition:") + disposition + nl +
		g.pick("", "Content-Transfer-Encoding: base64"+nl, "Content-Disposition: form-data; name=x"+nl, "\x00"+nl)
	before := g.pick("", "x"+nl, "--b--"+nl, strings.Repeat("x", 5120), part("form-data; name=x", "y"), "--b\r\n\r\nx\n",
		"--b\r\nContent-Disposition: form-data; name=f; filename=\"\"\r\n\r\n"+strings.Repeat("x", 5120), `{"x":"`+nl)
	after := g.pick(nl+"--b--"+nl, "", nl, nl+"--bx"+nl+"--b--", "\n--b--", nl+"--b"+nl, nl+"--"+nl+"--b--")
	return before + g.damage("--b"+g.pick("", " ", "\x00")+nl+header+nl+g.value()+after, "\r\n\x00\"'\\;= -")
}

func (g speller) spelling() spelling {
	s := spelling{Method: "POST", Chunked: g.IntN(8) == 0}
	s.Target = g.pick("/", "//", "/./", "/x/../", "/../", "/x%2f..%2f", "/x/%2e%2e/") + g.escape("app", "") +
		g.pick("/index.php", "", "/", "/.", "//index.php", "/index.php/x", "/index.php%2fx", "/index.php/../index.php", "/x/..", "/index%2ephp/")
	contentType := ""
	switch g.IntN(5) {
	case 0:
		s.Target += "?" + g.pairs(" \x00\t\n\x0b")
	case 1:
		contentType, s.Body = g.pick(formType, strings.ToUpper(formType))+g.pick("", ";", ",x", " x", `; charset="`), g.pairs("")
	case 2:
		contentType = g.pick(jsonType, formType, "text/plain", "multipart/form-data", multipartType)
		s.Body = g.damage(g.pick("", " \n")+"{"+g.pick("", `"do_it":1,`, `"x":[{"y":"\"}"},1e999],`, `"x":"\\",`, `"x":"'/*",`, `"":{},`)+
			g.pick(`"do_it"`, `"\u0064o_it"`)+":"+g.pick(`"save"`, `"\u0000S\u0041VE\n"`, `{"save":null}`)+"}", ` \"{[,`)
	default:
		contentType = g.damage(g.pick("multipart/form-data; ", "MULTIPART/form-data,", "multipart/form-data ", "multipart/form-data; BOUNDARY=c; ")+
			g.pick("boundary=b", `boundary="b"`, "Boundary=b", "xboundary=b; boundary=c", "boundary=b,c", `boundary="b"c`, "BOUNDARY=boundary=b", "boundary; x=b"), `";, `)
		s.Body = g.multipart()
	}
	if contentType != "" {
		s.Headers = []string{"Content-Type: " + contentType}
		if g.IntN(20) == 0 {
			s.Headers = append(s.Headers, "Content-Type: "+g.pick("text/plain", "x; boundary=b"))
		}
	}
	return s
}
