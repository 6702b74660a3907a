package redis

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed script.lua
var script string

var scriptHash = redis.NewScript(script).Hash()

// The script's outcomes. The one in between, stale, needs no name here.
const outcomeDone, outcomeBusy int64 = 0, 2

var errReply = errors.New("the server's reply has an unexpected shape")

// once is a command that no client sends again after a lost reply, whatever its
// retry settings. The second run would find its own write and take it for another's.
type once struct{ *redis.Cmd }

func (once) NoRetry() bool { return true }

// call runs one step of the script on each group, in one round trip, and returns
// the outcomes. Rows and times in the replies update u.
func (u *update) call(ctx context.Context, step string, groups []group, addArgs func([]any, *group) []any) ([]int64, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	cmds := make([]*redis.Cmd, len(groups))
	for n := range groups {
		g := &groups[n]
		args := append(make([]any, 0, 8+4*len(g.places)), "evalsha", scriptHash, 1+len(g.places), leaseNames[g.id])
		for _, i := range g.places {
			args = append(args, rowName(u.keys[i]))
		}
		if args = append(args, step, u.token); addArgs != nil {
			args = addArgs(args, g)
		}
		cmds[n] = redis.NewCmd(ctx, args...)
	}
	sent := time.Now()
	if err := u.within(ctx, func() error { return u.evaluate(ctx, cmds) }); err != nil {
		return nil, err
	}
	outcomes := make([]int64, len(groups))
	for n, g := range groups {
		reply, _ := cmds[n].Val().([]any)
		if len(reply) != 2 && len(reply) != 2+len(g.places) {
			return nil, errReply
		}
		outcome, ok := reply[0].(int64)
		reading, timed := reply[1].(int64)
		if !ok || !timed {
			return nil, errReply
		}
		outcomes[n] = outcome
		u.clocks[g.id].observe(reading, sent)
		for place, row := range reply[2:] {
			text, _ := row.(string)
			u.stored[g.places[place]] = []byte(text)
		}
	}
	return outcomes, nil
}

// evaluate sends the commands, and the script's text to servers that lack it.
func (s *redisStore) evaluate(ctx context.Context, cmds []*redis.Cmd) error {
	if s.send(ctx, cmds) == nil {
		return nil
	}
	var again []*redis.Cmd
	for n, cmd := range cmds {
		if err := cmd.Err(); redis.HasErrorPrefix(err, "NOSCRIPT") {
			cmds[n] = redis.NewCmd(ctx, append([]any{"eval", script}, cmd.Args()[2:]...)...)
			again = append(again, cmds[n])
		} else if err != nil {
			return err
		}
	}
	return s.send(ctx, again)
}

func (s *redisStore) send(ctx context.Context, cmds []*redis.Cmd) error {
	if len(cmds) == 1 {
		return s.client.Process(ctx, once{cmds[0]})
	}
	pipe := s.client.Pipeline()
	for _, cmd := range cmds {
		_ = pipe.Process(ctx, once{cmd}) // only queues it
	}
	_, err := pipe.Exec(ctx)
	return err
}

// within returns when talk does or ctx ends. The client ignores cancellation, so
// talk runs aside, unless a near deadline ends it anyway.
func (s *redisStore) within(ctx context.Context, talk func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := ctx.Deadline(); ctx.Done() == nil || ok && s.mindsDeadlines && time.Until(deadline) <= time.Second/2 {
		return talk()
	}
	result := make(chan error, 1)
	go func() { result <- talk() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
