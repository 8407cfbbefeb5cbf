package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// printer is the only way to the output, so that nothing can bypass its redaction.
type printer struct {
	stdout, stderr io.Writer
	secrets        []string // longest first, since one may contain another
}

// hide keeps a secret out of all later output. One of a few letters would only mangle ordinary words.
func (p *printer) hide(secret string) {
	if secret = strings.TrimSpace(secret); len(secret) >= 6 {
		p.secrets = append(p.secrets, secret, strings.Trim(encode(secret), `"`))
		slices.SortFunc(p.secrets, func(a, b string) int { return len(b) - len(a) })
	}
}

func (p *printer) line(text string) { _, _ = fmt.Fprintln(p.stdout, p.clean(text)) }

func (p *printer) note(text string) { _, _ = fmt.Fprintln(p.stderr, "sursa-check:", p.clean(text)) }

// clean removes the secrets, and whatever could start a line or steer a terminal.
func (p *printer) clean(text string) string {
	for _, secret := range p.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

// clip bounds a server's text. It redacts first, because half a secret would not be recognised.
func (p *printer) clip(text string) string { return fmt.Sprintf("%.200s", p.clean(text)) }
