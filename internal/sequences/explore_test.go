package sequences

import (
	"fmt"
	"iter"
	"slices"
)

// explore makes a run for every sequence of up to the given length, the shortest first.
// It extends a sequence only with the steps that could have met its next send, so
// a sequence that ends the write is never extended.
func explore(app *application, length int, all bool) iter.Seq[*run] {
	type branch struct {
		sequence []step
		weight   int
	}
	return func(yield func(*run) bool) {
		for queue := []branch{{}}; len(queue) > 0; queue = queue[1:] {
			b := queue[0]
			r := app.run(b.sequence)
			if !yield(r) {
				return
			}
			if b.weight >= length {
				continue
			}
			for _, next := range r.nextSteps(app.faults) {
				if weight := b.weight + next.fault.weight(all); weight <= length {
					queue = append(queue, branch{append(slices.Clip(b.sequence), next), weight})
				}
			}
		}
	}
}

// follow makes the run whose steps have these names.
func follow(app *application, names []string) (*run, error) {
	r := app.run(nil)
	for _, name := range names {
		steps := r.nextSteps(app.faults)
		i := slices.IndexFunc(steps, func(s step) bool { return s.String() == name })
		if i < 0 {
			return nil, fmt.Errorf("%s cannot follow %q, but these can: %v", name, r, steps)
		}
		r = app.run(append(r.sequence, steps[i]))
	}
	return r, nil
}
