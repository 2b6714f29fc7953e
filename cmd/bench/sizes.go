package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/redis/redistest"
)

// These workloads show how cost grows with size and with time.

// longThread compares the first and the last hundred of 1,000 turns in one thread.
func longThread(r *benchRun) ([]figure, error) {
	if err := r.warmUp(); err != nil {
		return nil, err
	}
	const window = 100
	t := r.ask(task{})
	var spent []time.Duration
	for turn := range max(r.scaled(1000), 2*window) {
		if _, err := r.answered(r.ctx, t); err != nil {
			return nil, err
		}
		bot, store, err := r.cpu()
		if err != nil {
			return nil, err
		}
		spent = append(spent, bot+store)
		t.id = fmt.Sprint("t", turn+r.scaled(1_000_000))
		t.thread.Mention(t.person, task{}.message(t.id))
	}
	last, costliest := len(spent)-1, time.Duration(0)
	for turn := range window {
		costliest = max(costliest, spent[turn+1]-spent[turn])
	}
	return []figure{
		{"One long thread: CPU of the costliest of the first 100 turns (ms)", milliseconds(costliest)},
		{"  their mean (ms)", milliseconds(spent[window]-spent[0]) / window},
		{"  the mean of the last 100 (ms)", milliseconds(spent[last]-spent[last-window]) / window},
		{"  the last turn (ms)", milliseconds(spent[last] - spent[last-1])},
	}, nil
}

var resultSizes = []int{30_000, 300_000, 3_000_000}

func offerBigResults(r *benchRun) {
	tools := slices.Clone(baseTools)
	for _, size := range resultSizes {
		result := strings.Repeat("{\"id\": 1, \"é\": 2}\n", size/20)
		tools = append(tools, mcptest.Tool{
			Name: fmt.Sprintf("dump_%d_bytes", size), ReadOnly: true,
			Handler: func(context.Context, mcptest.Call) (string, error) { return result, nil },
		})
	}
	r.tools.SetTools(tools...)
}

func bigResults(r *benchRun) (figures []figure, err error) {
	for _, size := range resultSizes {
		p50, err := r.medianAnswer(r.scaled(30), task{tool: fmt.Sprintf("dump_%d_bytes", size)})
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{fmt.Sprintf("Mention to answer with a %d kB result, p50 (ms)", size/1000), p50})
	}
	return figures, nil
}

// soak runs 20 quick turns, a streamed one and an approval each second for 20 minutes.
func soak(r *benchRun) (figures []figure, err error) {
	const samples = 5
	seconds, tick := r.scaled(20*60), time.NewTicker(time.Second)
	defer tick.Stop()
	for second := 1; second <= seconds && err == nil; second++ {
		streamed := r.ask(task{lasts: 300 * time.Millisecond})
		t, card, askErr := r.askForApproval(r.ctx)
		if askErr != nil {
			return nil, askErr
		}
		err = errors.Join(t.thread.Click(r.ctx, t.person, card, "Approve"), r.repeat(20, 4, task{tool: readTool}))
		for _, t := range []turn{streamed, t} {
			_, answerErr := r.answered(r.ctx, t)
			err = errors.Join(err, answerErr)
		}
		if <-tick.C; second%max(seconds/samples, 1) == 0 {
			own, readErr := r.megabytes(residentOwn)
			figures = append(figures, figure{fmt.Sprintf("Soak: memory without the program's file after %s (MB)", time.Duration(second)*time.Second), own})
			err = errors.Join(err, readErr)
		}
	}
	return figures, err
}

// manyWaiting leaves 100,000 requests waiting. Then it starts the bot on that store and on an empty
// one by turns, so that both meet the same fakes, which hold all those threads too.
func manyWaiting(r *benchRun) ([]figure, error) {
	const rounds = 5
	err := r.parallel(r.scaled(100_000), 64, func(ctx context.Context) error {
		_, _, err := r.askForApproval(ctx)
		return err
	})
	time.Sleep(2 * time.Second) // for the last cards to be recorded
	full, empty := r.env, append(slices.Clip(r.env), "COUNTERSIGN_DATA_DIR=empty")
	if err == nil && r.redis != nil {
		var other *redistest.Server
		if other, err = redistest.Launch(r.ctx, r.dir); err == nil {
			defer other.Stop()
			empty = append(empty, "REDIS_URL="+other.URL)
		}
	}
	var sizes, clicks [2][]float64
	for round := 0; round < 2*rounds && err == nil; round++ {
		r.bot.Kill()
		r.env = [][]string{empty, full}[round%2]
		if err := r.start(); err != nil {
			return nil, err
		}
		size, sizeErr := r.settledMemory()
		p50, clickErr := r.medianClickToStart()
		sizes[round%2], clicks[round%2], err = append(sizes[round%2], size), append(clicks[round%2], p50), errors.Join(sizeErr, clickErr)
	}
	if err != nil {
		return nil, err
	}
	middle := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[rounds/2] }
	return []figure{
		{"Idle memory with none waiting (MB)", middle(sizes[0])},
		{"  with 100,000 waiting (MB)", middle(sizes[1])},
		{"Click to tool start with none waiting, p50 (ms)", middle(clicks[0])},
		{"  with 100,000 waiting (ms)", middle(clicks[1])},
	}, nil
}
