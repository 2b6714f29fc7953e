package console

import (
	"net/http"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

type replicaView struct {
	bot.Health
	// Silent means that it has missed three reports, so the rest is how it last stood.
	Silent bool
}

// Troubled reports whether the replica has lost its store, a platform or a server.
func (r replicaView) Troubled() bool {
	troubled := !r.Store
	for _, connected := range r.Platforms {
		troubled = troubled || !connected
	}
	for _, server := range r.Servers {
		troubled = troubled || server.Status != agent.ServerUp
	}
	return troubled
}

type healthView struct {
	Replicas []replicaView
	Chat     *replicaView
}

func (c *Console) healthPage(w http.ResponseWriter, r *http.Request) error {
	replicas, err := bot.Replicas(r.Context(), c.options.Store)
	if err != nil {
		return err
	}
	var view healthView
	for _, health := range replicas {
		view.Replicas = append(view.Replicas, replicaView{health, time.Since(health.At) > 3*bot.HealthInterval})
	}
	if chat := c.chat.Load(); chat != nil {
		view.Chat = &replicaView{Health: chat.Health()}
		view.Chat.Replica = "This console's chat"
	}
	return c.page(w, "health", "Health", view)
}
