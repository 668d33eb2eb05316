// Swagger UI on this service's own schema.

const spec = await (await fetch("openapi.json")).json();

const alternatives = (schema) =>
  schema.$ref
    ? alternatives(spec.components.schemas[schema.$ref.split("/").pop()])
    : (schema.anyOf?.flatMap(alternatives) ?? [schema]);

// Swagger UI draws no inputs for a choice of forms, and fills every input with a made-up value.
// So it gets one form with the fields of all engines, each an empty text box or a file chooser.
function plainForm(schema) {
  const forms = alternatives(schema);
  const properties = {};
  for (const [name, field] of forms.flatMap((form) => Object.entries(form.properties))) {
    const isFile = alternatives(field).some((each) => (each.items ?? each).format === "binary");
    const input = isFile ? { format: "binary" } : { default: "" };
    properties[name] ??= { type: "string", description: field.description, ...input };
  }
  return { type: "object", properties, required: forms[0].required };
}

for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  const form = operation.requestBody?.content["multipart/form-data"];
  if (form) form.schema = plainForm(form.schema);
  // Where there is no example, Swagger UI would make up a body that cannot run.
  const json = operation.requestBody?.content["application/json"];
  if (json && !json.examples) json.example = {};
}

// An alias can be given only once. With an idempotency key, running an unchanged example that
// gives one returns its first model again, and not 409.
const naming = Object.values(
  spec.paths["/train"].post.requestBody.content["application/json"].examples,
)
  .map((example) => example.value)
  .filter((value) => value.alias);

function makeRepeatable(request) {
  const example = naming.find((value) => request.body === JSON.stringify(value, null, 2));
  if (example && request.url.endsWith("/train")) {
    request.headers["Idempotency-Key"] ??= `docs-${example.alias}`;
  }
  return request;
}

SwaggerUIBundle({
  // Calls go to wherever this page came from, under whatever sub-path.
  spec: { ...spec, servers: [{ url: new URL(".", location.href).href.replace(/\/$/, "") }] },
  dom_id: "#swagger-ui",
  deepLinking: true,
  requestInterceptor: makeRepeatable,
  syntaxHighlight: false, // Colouring a report or an export freezes the tab.
  tryItOutEnabled: true,
  validatorUrl: null,
});
