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
			f.core.Adopt(tenant.core)
			f.core.Delegate(apiKey, tenant.core)
		}
	})
	return tenant
}

// AddAPIKey makes newKey see the same objects as apiKey, as after a rotation. Call
// [Fake.Tenant] for apiKey first. Each of the two has its own idempotency keys.
func (f *Fake) AddAPIKey(apiKey, newKey string) {
	f.core.Locked(func() {
		tenant := f.tenants[apiKey]
		if tenant == nil { // f itself serves apiKey
			delete(f.tenants, newKey)
			f.core.Delegate(newKey, nil)
			return
		}
		f.tenants[newKey] = tenant
		f.core.Delegate(newKey, tenant.core)
	})
}

// RevokeAPIKey answers every later request under apiKey with a 401.
func (f *Fake) RevokeAPIKey(apiKey string) { f.core.Revoke(apiKey) }
