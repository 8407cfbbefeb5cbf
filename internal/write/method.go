package write

import "net/http"

// IsWriteMethod reports whether the method is POST, PUT, PATCH or DELETE.
func IsWriteMethod(m string) bool {
	return m == http.MethodPost || m == http.MethodPut || m == http.MethodPatch || m == http.MethodDelete
}

// IsReadMethod reports whether the method is GET, HEAD or OPTIONS.
func IsReadMethod(m string) bool {
	return m == http.MethodGet || m == http.MethodHead || m == http.MethodOptions
}
