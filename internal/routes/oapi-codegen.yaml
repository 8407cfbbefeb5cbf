package: routes
output: routes.gen.go
generate:
  client: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  prefer-skip-optional-pointer: true
  # The stock client makes its own requests, in 3,000 lines, and would send
  # "cursor=&limit=0". This one only says where a request goes.
  user-templates:
    client-with-responses.tmpl: "{{\"\"}}\n"
    client.tmpl: |
      {{define "arguments"}}{{range .}}{{.GoVariableName}} {{if eq .SchemaType "string"}}string{{else}}{{.TypeDef}}{{end}}, {{end}}{{end}}
      {{range .}}
      // {{.OperationId}} is {{.Method}} {{.Path}}.
      func {{.OperationId}}({{template "arguments" .PathParams}}{{template "arguments" .QueryParams}}) Operation {
        r := Operation{Name: "{{index .Spec.Extensions "x-sdk-method"}}", Method: "{{.Method}}", Path: "{{.Path}}"{{if index .Spec.Extensions "x-read-only"}}, ReadOnly: true{{end}}}
        {{- range .PathParams}}
        r.fillPath(runtime.StyleParamWithLocation("{{.Style}}", {{.Explode}}, "{{.ParamName}}", runtime.ParamLocationPath, {{.GoVariableName}}))
        {{- end}}
        {{- range .QueryParams}}
        {{if not .Required}}if !reflect.ValueOf({{.GoVariableName}}).IsZero() { {{- end}}
        r.addQuery(runtime.StyleParamWithLocation("{{.Style}}", {{.Explode}}, "{{.ParamName}}", runtime.ParamLocationQuery, {{.GoVariableName}}))
        {{- if not .Required}}
        }{{end}}
        {{- end}}
        return r
      }
      {{end}}
