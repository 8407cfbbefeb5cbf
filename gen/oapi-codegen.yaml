package: gen
output: types.gen.go
generate:
  models: true
compatibility:
  always-prefix-enum-values: true
output-options:
  skip-prune: true
  nullable-type: true
  name-normalizer: ToCamelCaseWithInitialisms
  prefer-skip-optional-pointer: true
  user-templates:
    request-bodies.tmpl: "{{\"\"}}\n" # or each request type gets a second exported name
  type-mapping:
    number:
      default:
        type: float64
