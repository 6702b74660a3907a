package slowmode

// proxyNotice tells the operator that all visitors seem to share one address.
type proxyNotice struct{ peer, remedy string }

// noticeProxy makes the notice, once.
func (g *Guard) noticeProxy(v *visit) {
	if v.plan.proxyNotice.Load() != nil {
		return
	}
	n := &proxyNotice{peer: "unix"}
	if v.client.Addr.IsValid() {
		n.peer = v.client.Addr.String()
	}
	n.remedy = "trusted_proxies: [" + n.peer + "]"
	message := "guarded requests come from a local peer that is not trusted: if it is a proxy, all its visitors count as one; add this line"
	if v.client.Addr.Is6() {
		n.remedy = `trusted_proxies: ["` + n.peer + `"]`
	}
	if v.client.Trusted {
		n.remedy = "proxy_set_header " + v.plan.ClientIPHeader + " $remote_addr;"
		message = "a trusted proxy sends no visitor's address, so all its visitors count as one; have it set the header, as with this line in nginx"
	}
	if v.plan.proxyNotice.CompareAndSwap(nil, n) {
		g.logger.Warn(message, "peer", n.peer, "line", n.remedy)
	}
}
