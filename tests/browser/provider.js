// An OpenID provider on loopback: provider.js CLIENT_SECRET [CERTIFICATE KEY].
// A person's groups follow their name, as in `ann+billing`. Each line `[KEY, CLAIMS]` on stdin mints a token.
// A client's token lasts an hour, or 8 s with the scope `brief`.

import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const [client_secret, ...files] = process.argv.slice(2);
const [cert, key] = files.map((file) => readFileSync(file));
const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const keys = { own: newKey(), foreign: newKey() };
const server = cert ? https.createServer({ cert, key }) : http.createServer();
// After a stall, Node would close an idle connection on which a request has just come.
server.keepAliveTimeout = 0;
await once(server.listen(0, "127.0.0.1"), "listening");
const issuer = `${cert ? "https" : "http"}://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    { client_id: "restante", client_secret, redirect_uris: ["https://127.0.0.1/sign-in/callback"] },
    { client_id: "kafka-client", client_secret, grant_types: ["client_credentials"], response_types: [], redirect_uris: [] },
  ],
  jwks: { keys: [{ ...keys.own.export({ format: "jwk" }), kid: "own", alg: "RS256" }] },
  cookies: { keys: [client_secret] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  findAccount: (_, accountId) => {
    const [name, ...groups] = accountId.split("+");
    return { accountId, claims: () => ({ sub: accountId, email: `${name}@shop.test`, email_verified: true, groups }) };
  },
  // The provider's own pages load fonts from elsewhere.
  renderError: (context, error) => (context.body = JSON.stringify(error)),
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      defaultResource: (_, client) => (client.clientId === "kafka-client" ? "urn:kafka" : undefined),
      getResourceServerInfo: () => ({ scope: "kafka brief", audience: "kafka", accessTokenFormat: "jwt" }),
    },
  },
  ttl: { ClientCredentials: (_, token) => (token.scope === "brief" ? 8 : 3600) },
});
// Restante's port is not known beforehand.
provider.Client.prototype.redirectUriAllowed = (uri) => /^https:\/\/127\.0\.0\.1:\d+\/sign-in\/callback$/.test(uri);
provider.on("grant.success", (context) => context.oidc.params.grant_type === "client_credentials" && console.log("granted"));

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    return response.end('<link rel=icon href="data:,"><form method=post><input name=name><button>Continue</button></form>');
  }
  const accountId = new URLSearchParams(await text(request)).get("name");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const answer = provider.callback();
server.on("request", (request, response) => (request.url.startsWith("/interaction/") ? interact : answer)(request, response));
console.log(`issuer ${issuer}`);

for await (const line of createInterface(process.stdin)) {
  const [name, claims] = JSON.parse(line);
  const parts = [{ alg: keys[name] ? "RS256" : "none", kid: "own" }, claims];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  console.log(`minted ${signed}.${keys[name] ? sign("sha256", Buffer.from(signed), keys[name]).toString("base64url") : ""}`);
}
server.close();
