package deploy_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/adapters/redis"
	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/testtools"
)

// exitTime is the bot's drain, and then the flush of its traces.
const exitTime = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// run fails on a warning too: these programs only warn of a key that they do not know.
func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	command := exec.Command(testtools.Program(t, program), args...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("%s: %v\n%s%s", program, err, output, &stderr)
	}
	return output
}

// withEnvFile copies a folder, and adds the .env that the manual has people make.
func withEnvFile(t *testing.T, folder string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(folder)))
	must(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(read(t, "env.example")), 0o600))
	return dir
}

func TestShippedConfigurationsLoad(t *testing.T) {
	const store = "redis://redis:6379"
	for _, folder := range []string{"compose/config", "kubernetes"} {
		path := filepath.Join(withEnvFile(t, folder), "countersign.yaml")
		loaded, err := config.Load(path, true, func(name string) (string, bool) { return store, name == "REDIS_URL" })
		if err != nil || loaded.Store != store {
			t.Errorf("%s: %v", folder, err)
		}
	}
}

func TestReplicasDoNotFallBackToSQLite(t *testing.T) {
	path := filepath.Join(withEnvFile(t, "kubernetes"), "countersign.yaml")
	if _, err := config.Load(path, true, func(string) (string, bool) { return "", false }); err == nil || !strings.Contains(err.Error(), "REDIS_URL") {
		t.Errorf("with no REDIS_URL: %v", err)
	}
}

func TestComposeHasADurableRedisAndTimeToDrain(t *testing.T) {
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Grace       string `json:"stop_grace_period"`
		}
	}
	must(t, json.Unmarshal(run(t, "docker-compose", "-f", filepath.Join(withEnvFile(t, "compose"), "compose.yaml"), "config", "--format", "json"), &project))
	bot := project.Services["bot"]
	if grace, _ := time.ParseDuration(bot.Grace); grace <= exitTime || bot.Environment["REDIS_URL"] != "redis://redis:6379" {
		t.Errorf("the bot's service is %+v", bot)
	}

	var warnings bytes.Buffer
	server := redistest.Start(t, project.Services["redis"].Command[1:]...)
	store, err := redis.Open(t.Context(), server.URL, slog.New(slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn})))
	must(t, err)
	must(t, store.Close())
	if warnings.Len() > 0 {
		t.Errorf("the store finds fault with Redis's settings: %s", &warnings)
	}
}

func TestKubernetesRunsTwoReplicasWithTimeToDrain(t *testing.T) {
	var kinds []string
	for document := range strings.SplitSeq(string(run(t, "kubectl", "kustomize", "kubernetes")), "\n---\n") {
		var object struct {
			Kind string
			Spec struct {
				Replicas int
				Template struct {
					Spec struct {
						Grace int `yaml:"terminationGracePeriodSeconds"`
					}
				}
			}
		}
		must(t, yaml.Unmarshal([]byte(document), &object))
		kinds = append(kinds, object.Kind)
		const preStop = 5 * time.Second
		grace := time.Duration(object.Spec.Template.Spec.Grace) * time.Second
		if object.Kind == "Deployment" && (object.Spec.Replicas != 2 || grace <= preStop+exitTime) {
			t.Errorf("the deployment is %+v", object.Spec)
		}
	}
	if slices.Sort(kinds); strings.Join(kinds, " ") != "ConfigMap Deployment PodDisruptionBudget Service" {
		t.Errorf("kustomize made %v", kinds)
	}
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	// It wants the program to be installed, so this one stands in.
	self, err := os.Executable()
	must(t, err)
	path := filepath.Join(t.TempDir(), "countersign.service")
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(read(t, "systemd/countersign.service"), "/usr/local/bin/countersign", self)), 0o644))
	run(t, "systemd-analyze", "verify", "--recursive-errors=no", path)
}

func TestTheImageBuildGetsEveryPackageAndTheRightGo(t *testing.T) {
	ignore := strings.Fields(read(t, "../.dockerignore"))
	const ownPackages = `{{if and .Module .Module.Main}}{{slice .ImportPath (len .Module.Path)}}{{end}}`
	for path := range strings.FieldsSeq(string(run(t, "go", "list", "-deps", "-f", ownPackages, "../cmd/countersign"))) {
		if top := strings.Split(path, "/")[1]; !slices.Contains(ignore, "!"+top) {
			t.Errorf(".dockerignore leaves out %s", path)
		}
	}
	version := strings.Split(strings.TrimSpace(string(run(t, "go", "list", "-m", "-f", "{{.GoVersion}}"))), ".")
	if image := "golang:" + version[0] + "." + version[1] + "-"; !strings.Contains(read(t, "../Dockerfile"), image) {
		t.Errorf("the Dockerfile does not build with %s", image)
	}
}
