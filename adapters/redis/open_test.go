package redis

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/adapters/redis/redistest"
)

var withoutConfig = []string{"--rename-command", "CONFIG", ""}

func freePort(t *testing.T) string {
	port, err := redistest.FreePort(t.Context())
	must(t, err)
	return port
}

func TestOpenRefusesAServerThatWouldLoseThreads(t *testing.T) {
	for want, args := range map[string][]string{
		"allkeys-lru":      append([]string{"--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"}, withoutConfig...),
		"redis+cluster://": {"--cluster-enabled", "yes", "--cluster-port", freePort(t)},
		"redis+sentinel:":  {"--sentinel"},
		"is a replica":     {"--replicaof", "127.0.0.1", strings.Split(redistest.Start(t).Addr, ":")[1]},
	} {
		_, err := Open(t.Context(), redistest.Start(t, args...).URL, new(logBuffer).logger())
		wantError(t, err, want)
	}
}

func TestOpenSaysWhatIsAtRisk(t *testing.T) {
	for want, args := range map[string][]string{
		"nothing is persisted":  {"--maxmemory-policy", "allkeys-lru"}, // harmless without a cap
		"its last snapshot":     {"--save", "3600", "1"},
		"no append-only file":   withoutConfig,
		"Redis refuses signals": {"--user", "default", "on", "nopass", "~*", "+@all", "resetchannels"},
	} {
		store, log := openLogged(t, redistest.Start(t, args...).URL)
		if strings.Count(log.String(), want) != 1 {
			t.Errorf("want %q once in the log:\n%s", want, log)
		}
		hold(t, store)
		_, err := store.Submit(t.Context(), mention("signalled"))
		must(t, err)
	}
}

func TestErrorsAndLogsNeverHoldThePassword(t *testing.T) {
	server := redistest.Start(t, "--requirepass", "another")
	noAuth := redistest.Start(t, "--rename-command", "AUTH", "", "--rename-command", "HELLO", "")
	for url, want := range map[string]string{
		"redis://:hunter2@" + server.Addr:                         "WRONGPASS",
		"redis://:hunter2@" + noAuth.Addr:                         "unknown command",
		"redis://:hunter2@" + server.Addr + "/x":                  "database number",
		"redis://:hunter2@" + server.Addr + "?ca_file=ca.pem":     "rediss",
		"redis://:hunter2@" + server.Addr + "?colour=red":         "colour",
		"redis+sentinel://:hunter2@" + server.Addr:                "master_name",
		"redis+ring://:hunter2@" + server.Addr:                    "+ring",
		"http://:hunter2@" + server.Addr:                          "scheme",
		"redis://:hunter2%zz@" + server.Addr:                      "percent-encoded",
		"redis://" + server.Addr + "/hunter2@" + server.Addr:      "percent-encoded",
		"redis://" + server.Addr + "?hunter2@" + server.Addr:      "percent-encoded",
		"redis://" + server.Addr + "#hunter2@" + server.Addr:      "percent-encoded",
		"redis://" + server.Addr + "?sentinel_password=hunter2%z": "percent-encoded",
		"user:hunter2@" + server.Addr:                             "redis://",
	} {
		log := new(logBuffer)
		_, err := Open(t.Context(), url, log.logger())
		wantError(t, err, want)
		if strings.Contains(err.Error()+log.String(), "hunter2") {
			t.Errorf("the password shows in %v\n%s", err, log)
		}
	}
}

func TestTheLibraryLogsThroughOurLogger(t *testing.T) {
	log := new(logBuffer)
	_, err := Open(t.Context(), "unix://"+filepath.Join(t.TempDir(), "absent.sock")+"?max_retries=-1", log.logger())
	wantError(t, err, "absent.sock")
	if !strings.Contains(log.String(), "msg=go-redis") {
		t.Errorf("log:\n%s", log)
	}
}

// loopbackCertificate writes httptest's self-signed certificate for 127.0.0.1, and its key.
func loopbackCertificate(t *testing.T) (certFile, keyFile string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}

func TestConformanceOverTLSAsALimitedUser(t *testing.T) {
	certFile, keyFile := loopbackCertificate(t)
	port := freePort(t)
	server := redistest.Start(t,
		"--tls-port", port, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-auth-clients", "no",
		"--user", "bot", "on", ">p@ss/word", "~countersign:*", "&countersign:*", "+@all", "-@dangerous", "+info")
	url := "rediss://bot:p%40ss%2Fword@127.0.0.1:" + port + "/2"
	_, err := Open(t.Context(), url, new(logBuffer).logger())
	wantError(t, err, "certificate")
	conform(t, url+"?ca_file="+certFile, server)
}
