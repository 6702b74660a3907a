//go:build linux

package servers

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/slowmode/slowmode/bench/internal/rig"
)

var page = rig.Request{Method: http.MethodGet, Path: "/threads/42?page=2", From: rig.Address(1)}

func write(path string, visitor int) rig.Request {
	return rig.Request{Path: path, From: rig.Address(visitor), Body: "thread=42&content=Buy+cheap+watches%2C+today+only"}
}

func post(visitor int) rig.Request { return write("/posts", visitor) }
func vote(visitor int) rig.Request { return write("/votes", visitor) }

// voters is enough visitors that none reaches the limit on votes.
const voters = 20_000

func BenchmarkFlood(b *testing.B) {
	title, app := wanted(b, "refusing a keep-alive flood"), newApp(b)
	hold(title, 2, refusers(b, app, post(1))...)
}

// refusers returns slowmode and its peers, each about to refuse r.
func refusers(b *testing.B, app string, r rig.Request) (loads []*load) {
	for _, s := range []server{newGuard(b, proxying(app)).site(), bare(b), traefik(b, app), nginx(b, app)} {
		loads = append(loads, newLoad(b, s, refused, r))
	}
	return loads
}

func BenchmarkPass(b *testing.B) {
	title, app := wanted(b, "passing a page through"), newApp(b)
	hold(title, 2, passers(b, app, page)...)
}

// BenchmarkAdmit has slowmode store a hit for each write. The peers only proxy.
func BenchmarkAdmit(b *testing.B) {
	title, app := wanted(b, "admitting a write, beside plain proxying"), newApp(b)
	hold(title, 1, passers(b, app, many(voters, vote)...)...)
}

func passers(b *testing.B, app string, requests ...rig.Request) (loads []*load) {
	for _, s := range []server{newGuard(b, proxying(app)).site(), caddy(b, app), traefik(b, app)} {
		loads = append(loads, newLoad(b, s, admitted, requests...))
	}
	return loads
}

// BenchmarkBan starts each flood from a new address, so that it includes the
// refusals that earn the ban.
func BenchmarkBan(b *testing.B) {
	const rounds, seconds = 3, 10
	title, app := wanted(b, "CPU spent on a 10 s flood over 64 connections, with ban on"), newApp(b)
	g := newGuard(b, proxying(app)+"ban: {after: 20 per 1m, for: 10m}\n")
	servers := []server{g.site(), nginx(b, app)}
	cpu, answers := make([]rig.Times, len(servers)), make([]int, len(servers))
	for round := range rounds {
		for i, s := range servers {
			o := newLoad(b, s, refused, post(round)).run(seconds, nil)
			cpu[i], answers[i] = append(cpu[i], o.cpu), answers[i]+o.answers
		}
	}
	if bans := g.Metric("slowmode_blocks"); bans != rounds {
		b.Fatalf("%v bans, want %d", bans, rounds)
	}
	fmt.Printf("\n%s\n", title)
	for i, s := range servers {
		fmt.Printf("  %-42s %14v  for %d refusals\n", s.name, cpu[i].Percentile(50), answers[i]/rounds)
	}
	fmt.Printf("  slowmode spends %.3f of nginx's\n", cpu[0].Percentile(50).Seconds()/cpu[1].Percentile(50).Seconds())
}
