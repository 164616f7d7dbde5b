// Package certificates reads the TLS files that a URL names, for the drivers that do not.
package certificates

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
)

// Take reads the files that ca_file, cert_file and key_file name, removes these from the query, and says whether there were any.
func Take(query url.Values) (config *tls.Config, named bool, err error) {
	config = &tls.Config{}
	ca, cert, key := query.Get("ca_file"), query.Get("cert_file"), query.Get("key_file")
	for _, name := range []string{"ca_file", "cert_file", "key_file"} {
		query.Del(name)
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, false, fmt.Errorf("ca_file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, false, fmt.Errorf("ca_file: %s has no certificate in PEM form", ca)
		}
	}
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, false, fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, ca+cert+key != "", nil
}
