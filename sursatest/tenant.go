package sursatest

// Tenant returns a fake with its own cards, limits and faults, which serves the
// requests that f gets under apiKey. The same key gives the same fake.
//
// The tenant starts empty. It has its own log of requests and its own routes from
// [Fake.Handle], and [Fake.Advance] on f moves its clock too.
func (f *Fake) Tenant(apiKey string) (tenant *Fake) {
	f.core.Locked(func() {
		if tenant = f.tenants[apiKey]; tenant == nil {
			tenant = New()
			f.tenants[apiKey] = tenant
			f.core.Delegate(apiKey, tenant.core)
		}
	})
	return tenant
}
