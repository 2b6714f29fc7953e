package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/config"
)

func usesSignIn(c *config.Config) bool {
	return slices.ContainsFunc(c.Servers, func(server config.Server) bool { return server.Auth != "" })
}

// secretKey encrypts sign-ins. Replicas must share it, so one is made only beside a SQLite store.
func (a *app) secretKey() ([]byte, error) {
	text := a.config.SecretKey
	if text == "" && a.config.Store != "" {
		return nil, errors.New("sign-ins need a key that all replicas share: set COUNTERSIGN_SECRET_KEY, for example to the output of: openssl rand -base64 32")
	}
	if text == "" {
		path := filepath.Join(a.config.DataDir, "secret.key")
		if err := createOnce(path, rand.Text()+rand.Text()+"\n"); err != nil {
			return nil, err
		}
		saved, err := config.ReadText(path)
		if text = strings.TrimSpace(saved); err != nil || len(text) < 32 {
			return nil, errors.Join(fmt.Errorf("%s holds no key; restore it, or delete it so that everyone signs in again", path), err)
		}
		a.secrets.Add(text)
	}
	key := sha256.Sum256([]byte(text))
	return key[:], nil
}

func createOnce(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Sync(), file.Close())
}

func (a *app) publicURL() string {
	if a.config.PublicURL != "" {
		return a.config.PublicURL
	} else if address := a.listening.Load(); address != nil {
		return "http://" + *address
	}
	return "http://" + a.config.Listen
}

func (a *app) onSignedIn(ctx context.Context, resume, server string, person agent.PersonID) error {
	if b := a.bot.Load(); b != nil {
		return b.SignedIn(ctx, resume, server, person)
	}
	return nil
}

// listenForSignIns is for commands other than serve. If the address is taken, serve has it, and does the job.
func (a *app) listenForSignIns() error {
	if usesSignIn(a.config) {
		if err := a.listen(http.NewServeMux()); err != nil {
			a.log.Debug("leaving sign-ins to the running bot", "error", err)
		}
	}
	return nil
}

func loginCommand() *cobra.Command {
	return &cobra.Command{
		Use: "login SERVER", Short: "Make the shared sign-in of a server with auth: shared", Args: cobra.ExactArgs(1),
		RunE: withApp(func(a *app, command *cobra.Command) error {
			server := command.Flags().Arg(0)
			a.config.Servers = slices.DeleteFunc(a.config.Servers, func(s config.Server) bool { return s.Name != server || s.Auth != "shared" })
			if len(a.config.Servers) == 0 {
				return fmt.Errorf("%s has no server named %q with auth: shared", a.config.Path, server)
			}
			if err := steps(a.startServers, a.listenForSignIns); err != nil {
				return err
			}
			link, err := a.servers.SharedSignInLink(a.ctx, server)
			if err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "Open this link, and sign in with the account that everyone will use:\n%s\n", link)
			if err := a.servers.AwaitSharedSignIn(a.ctx, server, link); err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), "Signed in.")
			return err
		}),
	}
}
