package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/gorilla/websocket"
)

const intents = discordgo.IntentGuilds | discordgo.IntentGuildMessages | discordgo.IntentDirectMessages | discordgo.IntentMessageContent

var errMoreShards = errors.New("discord: the gateway asks for more shards than the API recommends")

// fatalCloses are the close codes that connecting again cannot fix.
var fatalCloses = map[int]error{
	4004: errBadToken,
	4010: errors.New("discord: the gateway refused the shard number"),
	4011: errMoreShards,
	4012: errors.New("discord: the gateway no longer speaks version " + apiVersion),
	4013: errors.New("discord: the gateway refused the intents as invalid"),
	4014: errors.New("discord: the Message Content intent is off: turn it on under Bot, Privileged Gateway Intents in the Developer Portal"),
}

// shard keeps one gateway login alive.
type shard struct {
	*listener
	id, count int
	progress  *progress
	connected atomic.Bool

	// mu is held while an event is handled.
	mu sync.Mutex
	// resumeURL is empty unless there is a login to resume.
	resumeURL string
	gap       gap
}

// login is a discordgo session, which holds the only copy of what a resume needs.
type login struct {
	session *discordgo.Session
	closed  chan struct{}
}

func (s *shard) run(ctx context.Context) error {
	var current login
	for pause := time.Duration(0); sleep(ctx, pause/2+rand.N(pause/2+1)); { //nolint:gosec // jitter
		began := time.Now()
		err := s.connect(ctx, &current)
		if fatal := fatalReason(err); fatal != nil {
			return fatal
		}
		if ctx.Err() == nil {
			s.log.Warn("gateway connection ended", "shard", s.id, "error", err)
		}
		if time.Since(began) > time.Minute {
			pause = 0
		}
		pause = min(max(2*pause, 250*time.Millisecond), time.Minute)
	}
	return nil
}

// awaitHandler returns once no event is being handled. None begins after the context has ended.
func (s *shard) awaitHandler() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connected.Store(false)
}

func fatalReason(err error) error {
	if closed, ok := errors.AsType[*websocket.CloseError](err); ok {
		return fatalCloses[closed.Code]
	}
	if isUnauthorized(err) {
		return errBadToken
	}
	return nil
}

// connect resumes or logs in, and returns when that connection has ended.
func (s *shard) connect(ctx context.Context, current *login) error {
	s.mu.Lock()
	address := s.resumeURL
	s.mu.Unlock()
	if address == "" {
		var err error
		if address, err = s.awaitLogin(ctx); err != nil {
			return err
		}
		*current = s.newLogin(ctx)
	}
	relay, err := dialRelay(ctx, address, current.session)
	if err != nil {
		s.forgetLogin() // the address for resuming may be gone for good, and backfill covers the gap
		return fmt.Errorf("dial the gateway: %w", err)
	}
	select {
	case <-current.closed: // discordgo may announce one close twice
	default:
	}
	ended := make(chan error, 1)
	go func() { ended <- relay.run(ctx) }()
	opened := current.session.Open() == nil
	if !opened {
		relay.close()
	}
	err = <-ended
	s.connected.Store(false)
	if opened && fatalReason(err) == nil {
		// discordgo takes a second to close, and cannot open again until it has.
		select {
		case <-current.closed:
			s.connected.Store(false)
		case <-ctx.Done():
		}
	}
	if errors.Is(err, errInvalidSession) || websocket.IsCloseError(err, 4003, 4007, 4009) {
		s.forgetLogin()
	}
	return err
}

func (s *shard) forgetLogin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resumeURL = ""
}

func (s *shard) newLogin(ctx context.Context) login {
	l := login{newSession(s.api.session.Token), make(chan struct{}, 1)}
	l.session.Identify.Intents = intents
	l.session.ShardID, l.session.ShardCount = s.id, s.count
	l.session.AddHandler(func(*discordgo.Session, *discordgo.Disconnect) {
		select {
		case l.closed <- struct{}{}:
		default:
		}
	})
	l.session.AddHandler(func(_ *discordgo.Session, event *discordgo.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		if err := s.handle(ctx, event); err != nil {
			s.log.Warn("skipped an unreadable event", "event", event.Type, "error", err)
		}
	})
	return l
}

// handle runs in the order of the events, and must not wait for the network.
func (s *shard) handle(ctx context.Context, event *discordgo.Event) error {
	switch event.Type {
	case "READY":
		return decodeInto(event.RawData, func(r *ready) {
			s.resumeURL = r.ResumeURL
			s.openGap(ctx, r.Guilds)
			s.log.Info("connected", "shard", s.id, "servers", len(r.Guilds))
			s.connected.Store(true)
		})
	case "RESUMED":
		s.connected.Store(true)
	case "GUILD_CREATE":
		return decodeInto(event.RawData, func(g *guild) {
			if !s.serves(g.ID) {
				s.log.Warn("ignoring a server that is not under discord.guilds", "guild", g.ID)
			} else if !g.Unavailable {
				s.directory.addGuild(g)
				s.backfillGuild(ctx, g)
			}
		})
	case "MESSAGE_CREATE":
		// Most are the bot's own, and need no second decoding. Author is nil if discordgo's failed.
		if m, ok := event.Struct.(*discordgo.MessageCreate); ok && m.Message != nil && m.Author != nil && m.Author.Bot {
			s.progress.saw(parseID(m.ID))
			return nil
		}
		return decodeInto(event.RawData, func(m *message) { s.takeMessage(ctx, m) })
	case "INTERACTION_CREATE":
		return decodeInto(event.RawData, func(i *interaction) { s.takeInteraction(ctx, i) })
	default:
		return s.directory.update(event.Type, event.RawData)
	}
	return nil
}

type ready struct {
	ResumeURL string  `json:"resume_gateway_url"`
	Guilds    []guild `json:"guilds"`
}

func decodeInto[T any](data json.RawMessage, use func(*T)) error {
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	use(&value)
	return nil
}
