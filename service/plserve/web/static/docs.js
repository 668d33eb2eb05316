// Swagger UI on this service's own schema.

const spec = await (await fetch("openapi.json")).json();
SwaggerUIBundle({
  // Calls go to wherever this page came from, under whatever sub-path.
  spec: { ...spec, servers: [{ url: new URL(".", location.href).href.replace(/\/$/, "") }] },
  dom_id: "#swagger-ui",
  deepLinking: true,
  tryItOutEnabled: true,
  validatorUrl: null,
});
