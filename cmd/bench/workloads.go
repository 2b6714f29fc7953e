package main

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/internal/rig"
)

type workload struct {
	name string
	// prepare, if set, runs before the bot starts.
	prepare func(*benchRun)
	run     func(*benchRun) ([]figure, error)
	// slow ones run only when named.
	slow bool
}

var workloads = []workload{
	{name: "first-text", run: firstText},
	{name: "tokens", prepare: offerManyTools, run: uncachedBytes},
	{name: "calls", run: callsPerTurn},
	{name: "cpu", run: cpuPerTurn},
	{name: "latency", run: latency},
	{name: "click", run: clickToStart},
	{name: "burst", run: burst},
	{name: "idle", run: idleMemory},
	{name: "crash", run: crash},
	{name: "waiting", run: manyWaiting, slow: true},
	{name: "long-thread", run: longThread, slow: true},
	{name: "big-results", prepare: offerBigResults, run: bigResults, slow: true},
	{name: "soak", run: soak, slow: true},
}

func workloadNames(usualOnly bool) (names []string) {
	for _, w := range workloads {
		if !usualOnly || !w.slow {
			names = append(names, w.name)
		}
	}
	return names
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// median runs count samples, one at a time.
func median(count int, sample func() (time.Duration, error)) (float64, error) {
	samples := make([]time.Duration, count)
	for i := range samples {
		var err error
		if samples[i], err = sample(); err != nil {
			return 0, err
		}
	}
	slices.Sort(samples)
	return milliseconds(samples[count/2]), nil
}

func firstText(r *benchRun) ([]figure, error) {
	if err := r.repeat(3, 1, task{}); err != nil {
		return nil, err
	}
	p50, err := median(r.scaled(7), func() (time.Duration, error) {
		t := r.ask(task{lasts: 3 * time.Second})
		message, err := r.answered(r.ctx, t)
		if err != nil {
			return 0, err
		}
		began, _ := r.firstTokens.Load(t.id)
		return message.FirstText.Sub(began.(time.Time)), nil
	})
	return []figure{{"First text after the model's first token, p50 (ms)", p50}}, err
}

func callsPerTurn(r *benchRun) ([]figure, error) {
	turns := r.scaled(100)
	err := r.repeat(len(r.people)*len(r.channels), 4, task{})
	before := r.chat.Calls()
	err = errors.Join(err, r.repeat(turns, 1, task{tool: readTool}))
	time.Sleep(2 * time.Second) // for calls that trail an answer
	return []figure{{"Platform calls for a quick turn", float64(r.chat.Calls()-before) / float64(turns)}}, err
}

func cpuPerTurn(r *benchRun) ([]figure, error) {
	turns := r.scaled(3000)
	if err := r.warmUp(); err != nil {
		return nil, err
	}
	botBefore, storeBefore, err := r.cpu()
	err = errors.Join(err, r.repeat(turns, 64, task{tool: readTool}))
	bot, store, readErr := r.cpu()
	perTurn := func(d time.Duration) float64 { return milliseconds(d) / float64(turns) }
	return []figure{
		{"CPU per turn, 64 in flight (ms)", perTurn(bot + store - botBefore - storeBefore)},
		{"  of which Redis (ms)", perTurn(store - storeBefore)},
	}, errors.Join(err, readErr)
}

func (r *benchRun) medianAnswer(count int, task task) (float64, error) {
	return median(count, func() (time.Duration, error) {
		t := r.ask(task)
		message, err := r.answered(r.ctx, t)
		return message.Changed.Sub(t.asked), err
	})
}

func latency(r *benchRun) ([]figure, error) {
	if err := r.warmUp(); err != nil {
		return nil, err
	}
	p50, err := r.medianAnswer(r.scaled(500), task{})
	return []figure{{"Mention to answer, p50 (ms)", p50}}, err
}

func (r *benchRun) askForApproval(ctx context.Context) (turn, rig.Message, error) {
	t := r.ask(task{tool: writeTool})
	card, err := rig.WaitFor(ctx, t.thread, func(m rig.Message) bool { return m.Offers("Approve") })
	return t, card, err
}

func (r *benchRun) medianClickToStart() (float64, error) {
	if err := r.warmUp(); err != nil {
		return 0, err
	}
	return median(300, func() (time.Duration, error) {
		t, card, err := r.askForApproval(r.ctx)
		if err != nil {
			return 0, err
		}
		time.Sleep(10 * time.Millisecond) // nobody clicks while the card is still being posted
		earlier, clicked := len(r.tools.Calls(writeTool)), time.Now()
		if err := t.thread.Click(r.ctx, t.person, card, "Approve"); err != nil {
			return 0, err
		}
		calls, err := r.tools.Wait(r.ctx, writeTool, earlier+1)
		if err != nil {
			return 0, err
		}
		_, err = r.answered(r.ctx, t)
		return calls[earlier].At.Sub(clicked), err
	})
}

func clickToStart(r *benchRun) ([]figure, error) {
	p50, err := r.medianClickToStart()
	return []figure{{"Click to tool start, p50 (ms)", p50}}, err
}

func burst(r *benchRun) ([]figure, error) {
	const lasts = 2 * time.Second
	if err := r.warmUp(); err != nil {
		return nil, err
	}
	threads, began := r.scaled(1000), time.Now()
	if err := r.repeat(threads, threads, task{lasts: lasts}); err != nil {
		return nil, err
	}
	beyond := time.Since(began) - lasts
	peak, err := r.megabytes(residentPeak)
	return []figure{{"1,000 threads on a 2 s model, none lost: time beyond 2 s (s)", beyond.Seconds()}, {"  peak memory (MB)", peak}}, err
}

func (r *benchRun) settledMemory() (float64, error) {
	if err := r.repeat(1, 1, task{tool: readTool}); err != nil {
		return 0, err
	}
	time.Sleep(3 * time.Second)
	return r.megabytes(residentNow)
}

func idleMemory(r *benchRun) ([]figure, error) {
	size, err := r.settledMemory()
	own, ownErr := r.megabytes(residentOwn)
	return []figure{{"Idle memory (MB)", size}, {"  without the program's own file (MB)", own}}, errors.Join(err, ownErr)
}

func crash(r *benchRun) ([]figure, error) {
	const answers, patience = 50, 30 * time.Second
	if err := r.repeat(1, 1, task{}); err != nil {
		return nil, err
	}
	var requests atomic.Int64
	allAsked := make(chan struct{})
	count := func(*openaitest.Request) {
		if requests.Add(1) == answers {
			close(allAsked)
		}
	}
	r.onRequest.Store(&count)
	var turns []turn
	for range answers {
		turns = append(turns, r.ask(task{lasts: 3 * time.Second}))
	}
	select {
	case <-allAsked:
	case <-r.ctx.Done():
	}
	time.Sleep(time.Second) // into the middle of the answers
	r.bot.Kill()
	restarted := time.Now()
	if err := r.start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	lost := 0.0
	for _, t := range turns {
		if _, err := r.answered(ctx, t); err != nil {
			lost++
		}
	}
	return []figure{{"kill -9 during 50 answers: lost or doubled", lost}, {"  until all are answered (s; gives up at 30)", time.Since(restarted).Seconds()}}, nil
}
