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
  # Every exported name is kept for good. The stock templates would add aliases
  # and a struct for each route's headers, which no caller needs.
  user-templates:
    request-bodies.tmpl: "{{\"\"}}\n"
    typedef.tmpl: |
      {{range .Types}}{{if not .IsAlias}}
      {{.DocComment}}
      type {{.TypeName}} {{.Schema.TypeDecl}}
      {{end}}{{end}}
    param-types.tmpl: |
      {{range .}}{{if .QueryParams}}{{$op := .OperationId}}{{range .TypeDefinitions}}
      // {{.TypeName}} is the query of {{$op}}.
      type {{.TypeName}} {{.Schema.TypeDecl}}
      {{end}}{{end}}{{end}}
  type-mapping:
    number:
      default:
        type: float64
