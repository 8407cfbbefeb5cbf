package main

import (
	"fmt"
	"io"
)

// progress keeps one line up to date on a terminal. A log gets only notes and the cause of a delay.
type progress struct {
	out        io.Writer
	isTerminal bool
	line       string // on the terminal now
	delay      string // in the log last
}

func (p *progress) show(line string) {
	if p.isTerminal && line != p.line {
		_, _ = fmt.Fprintf(p.out, "\r%-*s\r", len(p.line), line) // spaces cover the rest of the last line
		p.line = line
	}
}

func (p *progress) showDelay(line, cause string) {
	if p.isTerminal {
		p.show(line + ": " + cause)
	} else if cause != p.delay {
		p.delay = cause
		p.note(line + ": " + cause + ".")
	}
}

func (p *progress) note(text string) {
	p.clear()
	_, _ = fmt.Fprintln(p.out, text)
}

func (p *progress) clear() { p.show("") }
