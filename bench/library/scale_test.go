package library

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/bench/internal/contest"
)

// sizes times one kind of work at growing sizes. A ratio is how many times
// longer a request takes than at the first size.
func sizes(title, unit string, list []int, run func(size int) float64) {
	var all []contest.Contender
	for _, size := range list {
		all = append(all, contest.Contender{Name: fmt.Sprint(size, " ", unit), Aside: true, Run: func() float64 { return run(size) }})
	}
	contest.Hold("scale: "+title, all[0], all[1:]...)
}

func postRule(count int, per time.Duration) slowmode.Rule {
	return slowmode.Rule{Name: "post", Match: []string{"POST /posts"}, Limit: slowmode.Limit{Count: count, Per: per}}
}

// flood times the refusal of clients that have spent so many hits each.
func flood(g *slowmode.Guard, clients []string, hits int) float64 {
	defer g.Close()
	for _, client := range clients {
		for range hits {
			contest.Must(g.Allow(ctx, "post", client))
		}
	}
	return serveAll(g.Wrap(app), 1, http.StatusTooManyRequests, withPorts(clients))
}

func otherRules(n int) (rules []slowmode.Rule) {
	for i := range n {
		pattern := [...]string{"POST /forum%d/*/reply", "POST /api.php?action=write%d", "PUT,DELETE /items%d/{id}"}[i%3]
		rules = append(rules, slowmode.Rule{Name: fmt.Sprint(i), Match: []string{fmt.Sprintf(pattern, i)}, Limit: slowmode.Every(time.Hour)})
	}
	return rules
}

func BenchmarkScale(*testing.B) {
	one := addresses(1)
	sizes("a request that matches no rule", "rules", []int{5, 50, 500}, func(n int) float64 {
		g := newGuard(otherRules(n)...)
		defer g.Close()
		return serveAll(g.Wrap(app), 1, http.StatusCreated, withPorts(one))
	})
	sizes("a refusal", "rules", []int{5, 50, 500}, func(n int) float64 {
		return flood(newGuard(append(otherRules(n-1), postRule(1, time.Hour))...), one, 1)
	})
	sizes("refusals of 100 clients", "per hour", []int{5, 10_000}, func(n int) float64 {
		return flood(newGuard(postRule(n, time.Hour)), addresses(100), n)
	})
	sizes("admitting 100 clients, each under a limit of 10,000", "hits each", []int{5, 10_000}, func(n int) float64 {
		l := contenders[0].open(10_000, time.Hour)
		defer l.close()
		return replay(l, 1, traffic(addresses(100), n))
	})
	sizes("a flood", "addresses", []int{1000, 100_000, 1_000_000}, func(n int) float64 {
		return flood(newGuard(postRule(1, time.Hour)), addresses(n), 1)
	})
	sizes("a refusal beside other clients' bans", "bans", []int{0, 1000, 10_000}, func(n int) float64 {
		g := contest.Must(slowmode.New(banning(slowmode.Limit{Count: 1, Per: time.Hour})))
		h, r := g.Wrap(app), httptest.NewRequest(http.MethodPost, "/posts", nil)
		for _, r.RemoteAddr = range withPorts(addresses(n)) {
			h.ServeHTTP(httptest.NewRecorder(), r)
			h.ServeHTTP(httptest.NewRecorder(), r)
		}
		if got := len(g.Control().Blocks()); got != n {
			panic(fmt.Sprint(got, " bans, want ", n))
		}
		if err := g.Reload(banning(slowmode.Limit{})); err != nil {
			panic(err)
		}
		time.Sleep(600 * time.Millisecond) // until the bans are saved
		return flood(g, []string{"198.51.100.1"}, 1)
	})
}

func banning(after slowmode.Limit) slowmode.Config {
	return slowmode.Config{Rules: []slowmode.Rule{postRule(1, time.Hour)}, Ban: slowmode.Ban{After: after, For: time.Hour}}
}

// BenchmarkBodies times the refusal of a duplicate: the body is read, parsed and fingerprinted.
func BenchmarkBodies(*testing.B) {
	const english, japanese = "Buy cheap watches, today only! ", "格安の腕時計、本日限りです。"
	for _, c := range []struct{ title, kind, before, text, after string }{
		{"urlencoded, English", "application/x-www-form-urlencoded", "content=", strings.ReplaceAll(english, " ", "+"), ""},
		{"JSON, English", "application/json", `{"content":"`, english, `"}`},
		{"JSON, Japanese", "application/json", `{"content":"`, japanese, `"}`},
		{"multipart, English", "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"content\"\r\n\r\n", english, "\r\n--b--\r\n"},
	} {
		sizes("duplicate text, "+c.title, "kB", []int{1, 10, 100, 1000}, func(kB int) float64 {
			rule := postRule(1, time.Hour)
			rule.By = []string{"text:content"}
			g := newGuard(rule)
			defer g.Close()
			body := []byte(c.before + strings.Repeat(c.text, kB*1000/len(c.text)) + c.after)
			h, w, r := g.Wrap(app), &sink{header: http.Header{}}, httptest.NewRequest(http.MethodPost, "/posts", bytes.NewReader(body))
			r.Header.Set("Content-Type", c.kind)
			post := func() {
				clear(w.header)
				r.Body = io.NopCloser(bytes.NewReader(body))
				h.ServeHTTP(w, r)
			}
			post()
			rate := contest.Rate(1, runFor, func(int) func() { return post })
			if w.status != http.StatusTooManyRequests {
				panic(fmt.Sprint("status ", w.status))
			}
			return rate
		})
	}
}
