package testservers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const prometheusVariable = "DRIFTGATE_TEST_PROMETHEUS" // the directory of its programs

// Promtool returns that program, or skips the test.
func Promtool(t testing.TB) string {
	t.Helper()
	return filepath.Join(address(t, prometheusVariable), "promtool")
}

// Prometheus starts a real one, which scrapes host:port as the job "driftgate" and applies the rules, both every second. It returns its URL.
func Prometheus(t testing.TB, target string, rules []byte) string {
	t.Helper()
	program, folder, listen := filepath.Join(address(t, prometheusVariable), "prometheus"), t.TempDir(), freeAddress(t)
	settings := fmt.Appendf(nil, "global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [rules.yml]\n"+
		"scrape_configs: [{job_name: driftgate, static_configs: [{targets: [%q]}]}]\n", target)
	must(t, os.WriteFile(filepath.Join(folder, "rules.yml"), rules, 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "prometheus.yml"), settings, 0o600))
	start(t, listen, program, "--config.file="+filepath.Join(folder, "prometheus.yml"), "--storage.tsdb.path="+filepath.Join(folder, "data"), "--web.listen-address="+listen.String())
	return "http://" + listen.String()
}
