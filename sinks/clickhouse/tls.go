package clickhouse

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
)

// takeCertificates reads the files that ca_file, cert_file and key_file name, and leaves secure in their place.
func takeCertificates(query url.Values) (*tls.Config, error) {
	config := &tls.Config{}
	ca, cert, key := query.Get("ca_file"), query.Get("cert_file"), query.Get("key_file")
	for _, name := range []string{"ca_file", "cert_file", "key_file"} {
		if query.Has(name) {
			query.Del(name)
			query.Set("secure", "true")
		}
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s has no certificate in PEM form", ca)
		}
	}
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
