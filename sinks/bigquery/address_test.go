package bigquery

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAddresses(t *testing.T) {
	s, err := parseAddress("bigquery://my-project/landing?location=EU&state_dataset=dg&loads_per_day=9&poll=5s&max_bytes_billed=1KiB&impersonate=a@b.c")
	got := fmt.Sprintln(s.project, s.dataset, s.location, s.stateDataset, s.loadsPerDay, s.poll, s.maxBytesBilled, s.impersonate, s.anonymous(), err)
	if got != "my-project landing EU dg 9 5s 1024 a@b.c false <nil>\n" {
		t.Error(got)
	}
	for address, words := range map[string]string{
		"bigquery://user:secret@project":                              "credentials_file=",
		"bigquery://127.0.0.1:9050/landing":                           "endpoint=",
		"bigquery://p/a.b":                                            "letters, digits",
		"bigquery://p/DriftGate":                                      "state_dataset",
		"bigquery://p?locaton=EU":                                     `no parameter "locaton"`,
		"bigquery://p?poll=30":                                        "poll must be a duration",
		"bigquery://p?loads_per_day=0":                                "above 0",
		"bigquery://p?bytes_per_day=200":                              "such as 200GiB",
		"bigquery://p?endpoint=127.0.0.1:9050":                        "https://",
		`bigquery://p?credentials_file={"private_key":"secret"}`:      "the path of a file",
		"bigquery://p?endpoint=http://127.0.0.1:1&credentials_file=k": "never sent",
	} {
		if _, err := parseAddress(address); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v, want %q", address, err, words)
		}
	}
}

// No client is made here: the key names a token server of the test's own.
func TestAKeyFileGetsAToken(t *testing.T) {
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("assertion") != "" {
			fmt.Fprint(w, `{"access_token": "granted", "expires_in": 3600}`)
		}
	}))
	defer tokens.Close()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	content, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "loader@example.invalid", "token_uri": tokens.URL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	must(t, err)
	path := filepath.Join(t.TempDir(), "key.json")
	must(t, os.WriteFile(path, content, 0o600))
	authenticated, err := settings{keyFile: path}.authenticate()
	must(t, err)
	if token, err := authenticated.Token(t.Context()); err != nil || token.Value != "granted" {
		t.Errorf("got %+v, %v", token, err)
	}

	must(t, os.WriteFile(path, []byte("secret"), 0o600))
	for _, file := range []string{path, path + ".missing"} {
		if _, err := (settings{keyFile: file}).authenticate(); err == nil || !strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", file, err)
		}
	}
}

func TestOpenChecksTheDatasets(t *testing.T) {
	for _, c := range []struct{ parameters, dataset, want string }{
		{"", `{"location": "EU"}`, "EU"},
		{"&location=eu", `{"location": "EU"}`, "eu"},
		{"&location=US", `{"location": "EU"}`, "is in EU, not in US"},
		{"", `{"location": "EU", "defaultTableExpirationMs": "3600000"}`, "expire"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/datasets/driftgate") {
				fmt.Fprint(w, c.dataset)
			} else {
				call{ResponseWriter: w}.refuse(http.StatusNotFound, "notFound", "Not found: Dataset")
			}
		}))
		opened, err := Open(t.Context(), "bigquery://p/landing?endpoint="+server.URL+c.parameters)
		got := fmt.Sprint(err)
		if err == nil {
			got = opened.(*sink).location
		}
		server.Close()
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

// Tables that always have rows load as often as the pace lets them, by a clock of the test's own.
func TestADayAtTheDefaultPace(t *testing.T) {
	const quota, maxWait = 100_000, time.Minute
	for _, tables := range []int{1, 20, 300, 900} {
		p, start := newPacer(defaultLoadsPerDay), time.Now()
		last, loads := make([]time.Duration, tables), 0
		for now := time.Duration(0); now < 24*time.Hour; now += 5 * time.Second {
			for table := range last {
				if now-last[table] < max(maxWait, time.Duration(p.gather.Load())) {
					continue
				}
				p.markBusy(fmt.Sprint(table), start.Add(now))
				last[table], loads = now, loads+1
				if !p.limiter.AllowN(start.Add(now), 1) {
					t.Fatalf("%d tables run into the limit after %s", tables, now)
				}
			}
		}
		if most := min(tables*1440, defaultLoadsPerDay); 2*loads > quota || loads < most*9/10 {
			t.Errorf("%d tables load %d times", tables, loads)
		}
	}
}
