package jsonbody

import "reflect"

// Snapshot returns a function that undoes a decoding into target, which is a pointer.
// Unmarshal writes through any pointer, map or slice that it finds there, so those are saved too.
func Snapshot(target any) (restore func()) {
	s := snapshot{seen: visited{}}
	s.save(reflect.ValueOf(target))
	return func() {
		for _, undo := range s.undo {
			undo()
		}
	}
}

type snapshot struct {
	seen visited
	undo []func()
}

func (s *snapshot) save(v reflect.Value) {
	if !v.IsValid() || v.IsZero() || s.seen.revisits(v) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		s.savePlace(v.Elem())
	case reflect.Interface:
		s.save(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			s.savePlace(v.Index(i))
		}
	case reflect.Struct:
		for f, field := range v.Fields() {
			if f.IsExported() || f.Anonymous {
				s.save(field)
			}
		}
	case reflect.Map:
		s.saveEntries(v)
	}
}

func (s *snapshot) savePlace(v reflect.Value) {
	if v.CanSet() {
		saved := reflect.New(v.Type()).Elem()
		saved.Set(v)
		s.undo = append(s.undo, func() { v.Set(saved) })
	}
	s.save(v)
}

func (s *snapshot) saveEntries(m reflect.Value) {
	if !m.CanInterface() {
		return
	}
	saved := reflect.MakeMap(m.Type())
	for key, value := range m.Seq2() {
		saved.SetMapIndex(key, value)
	}
	s.undo = append(s.undo, func() {
		m.Clear()
		for key, value := range saved.Seq2() {
			m.SetMapIndex(key, value)
		}
	})
}
