package server_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
)

// spelling is a request that PHP reads as action=create_post on /api.php.
type spelling struct {
	Name, Method, Target string
	Headers              []string
	Body                 string // Latin-1 for the bytes
	Chunked              bool
	Ordinary             bool // honest clients send it, so it must not be turned away
}

func (sp spelling) status(t *testing.T, address, visitor string) int {
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	body := must(charmap.ISO8859_1.NewEncoder().String(sp.Body))
	framing := fmt.Sprint("Content-Length: ", len(body))
	if sp.Chunked {
		framing, body = "Transfer-Encoding: chunked", fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	}
	headers := append([]string{"Host: example.org", from(visitor), framing}, sp.Headers...)
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\n%s\r\n\r\n%s", sp.Method, sp.Target, strings.Join(headers, "\r\n"), body)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatalf("%s: %v", sp.Name, err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestEverySpellingIsCountedOrTurnedAway(t *testing.T) {
	s := open(t, "rules: [{name: post, match: '/api.php?action=create_post', limit: 1 per 1h}]", nil)
	address, visitors := strings.TrimPrefix(s.URL, "http://"), 0
	for line := range bytes.Lines(must(os.ReadFile("../../internal/match/testdata/spellings.jsonl"))) {
		var sp spelling
		if err := json.Unmarshal(line, &sp); err != nil {
			t.Fatal(err)
		}
		visitors++
		visitor, before := fmt.Sprint("192.0.2.", visitors), s.arrived.Load()
		first, second := sp.status(t, address, visitor), sp.status(t, address, visitor)
		counted := first == 200 && second == 429
		turnedAway := first >= 400 && s.arrived.Load() == before
		if !counted && (sp.Ordinary || !turnedAway) {
			t.Errorf("%s: statuses %d and %d", sp.Name, first, second)
		}
	}
	if visitors == 0 {
		t.Error("no spelling was read")
	}
}
