openapi: 3.0.3
info:
  title: slowmode admin API
  version: "1"
  license: {name: MIT}
  description: |
    Everything that slowmode's admin listener serves.

    A request's body is a JSON object of up to 1 MiB, whatever its Content-Type says.
    Unknown and repeated members are mistakes. A null counts as a missing member.
    A call that fails with a 4xx has changed nothing.
servers:
  - url: /
security:
  - adminToken: []
tags:
  - {name: check, description: For apps that ask for themselves.}
  - {name: operate, description: "Rules, blocks and reports."}
  - {name: open, description: Needs no token and names no client.}

paths:
  /v1/check:
    post:
      operationId: check
      tags: [check]
      summary: Take a hit under one rule, or under several or none
      security: [{apiToken: []}, {adminToken: []}]
      parameters:
        - {name: Accept-Language, in: header, schema: {type: string}, description: "The visitor's, for the message of a refusal."}
      requestBody:
        required: true
        content:
          application/json:
            example: {rule: tasks, key: 42}
            schema:
              oneOf:
                - $ref: "#/components/schemas/Check"
                - type: object
                  additionalProperties: false
                  required: [checks]
                  properties:
                    checks: {type: array, minItems: 1, maxItems: 32, items: {$ref: "#/components/schemas/Check"}}
      responses:
        "200":
          description: Admitted.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [success, remaining, receipt]
                properties:
                  success: {type: boolean, enum: [true]}
                  remaining: {type: integer, minimum: 0, description: "How many more fit now, under the tightest rule. 10000 if nothing was counted."}
                  receipt: {type: string, description: For /v1/refund.}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}
        "503": {$ref: "#/components/responses/Failure"}

  /v1/refund:
    post:
      operationId: refund
      tags: [check]
      summary: Give back the hits of a check, once, on any instance
      security: [{apiToken: []}, {adminToken: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [receipt]
              properties:
                receipt: {type: string}
      responses:
        "200":
          description: The receipt is genuine.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [success, refunded]
                properties:
                  success: {type: boolean, enum: [true]}
                  refunded: {type: boolean, description: "False if the receipt was used before, or has no hit left to give back."}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}
        "503": {$ref: "#/components/responses/Failure"}

  /v1/rules:
    get:
      operationId: listRules
      tags: [operate]
      summary: List the rules as they are in force
      responses:
        "200":
          description: The rules, in their configured order.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [rules]
                properties:
                  rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}

  /v1/rules/{name}:
    patch:
      operationId: overrideRule
      tags: [operate]
      summary: Override a rule's limit or mode
      description: What is left out stays as it is in force. The override lapses if the configured value that it replaces changes.
      parameters: [{$ref: "#/components/parameters/RuleName"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                limit: {$ref: "#/components/schemas/Limit"}
                mode: {$ref: "#/components/schemas/Mode"}
                for: {$ref: "#/components/schemas/For"}
      responses:
        "200": {$ref: "#/components/responses/Rule"}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}
        "503": {$ref: "#/components/responses/Failure"}

  /v1/rules/{name}/override:
    delete:
      operationId: clearOverride
      tags: [operate]
      summary: Return a rule to its configuration
      parameters: [{$ref: "#/components/parameters/RuleName"}]
      responses:
        "200": {$ref: "#/components/responses/Rule"}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}
        "503": {$ref: "#/components/responses/Failure"}

  /v1/reset:
    post:
      operationId: reset
      tags: [operate]
      summary: Forget one client's hits under one rule
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [rule]
              properties:
                rule: {type: string}
                key: {$ref: "#/components/schemas/Key"}
                id: {type: string, description: "In place of key: an id from /v1/refusals."}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}
        "503": {$ref: "#/components/responses/Failure"}

  /v1/blocks:
    get:
      operationId: listBlocks
      tags: [operate]
      summary: List blocks and bans
      parameters:
        - {name: search, in: query, schema: {type: string}, description: Keeps the ranges that contain this address or this text.}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0}, description: "Without it, all of up to 20,000."}
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [blocks, total]
                properties:
                  blocks: {type: array, items: {$ref: "#/components/schemas/Block"}}
                  total: {type: integer, description: "How many the search found, on all pages."}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}
    post:
      operationId: block
      tags: [operate]
      summary: Block an address or a range
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [address]
              properties:
                address: {type: string, example: 203.0.113.0/24, description: One IPv6 address stands for its ipv6_prefix.}
                for: {$ref: "#/components/schemas/For"}
      responses:
        "200":
          description: The block.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Block"}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}
        "503": {$ref: "#/components/responses/Failure"}

  /v1/blocks/{address}:
    delete:
      operationId: unblock
      tags: [operate]
      summary: Lift a block or a ban
      parameters:
        - {name: address, in: path, required: true, schema: {type: string}, description: As listed. The slash of a range may be escaped or not.}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}
        "503": {$ref: "#/components/responses/Failure"}

  /v1/changes:
    get:
      operationId: listChanges
      tags: [operate]
      summary: List the last 500 changes
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [changes]
                properties:
                  changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}

  /v1/refusals:
    get:
      operationId: listRefusals
      tags: [operate]
      summary: Tell whom this instance refuses
      responses:
        "200":
          description: The 20 clients refused most, and the latest 50 refusals. In a flood both come from a sample.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [top, latest]
                properties:
                  top: {type: array, items: {$ref: "#/components/schemas/Refused"}}
                  latest: {type: array, items: {$ref: "#/components/schemas/Refused"}}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}

  /v1/activity:
    get:
      operationId: getActivity
      tags: [operate]
      summary: Count this instance's decisions in the last hour
      parameters:
        - {name: series, in: query, schema: {type: array, items: {type: string}}, description: The rules whose series are wanted.}
      responses:
        "200":
          description: Counts are kept in buckets of step_seconds. The last is still filling, and closes at end.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [end, step_seconds, rules]
                properties:
                  end: {$ref: "#/components/schemas/Time"}
                  step_seconds: {type: integer}
                  rules: {type: array, items: {$ref: "#/components/schemas/RuleActivity"}}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}

  /v1/status:
    get:
      operationId: getStatus
      tags: [operate]
      summary: Describe this instance and its store
      responses:
        "200":
          description: The present state.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        "429": {$ref: "#/components/responses/Refusal"}
        4XX: {$ref: "#/components/responses/Failure"}

  /healthz:
    get:
      operationId: getHealth
      tags: [open]
      summary: Tell that the process runs
      security: []
      responses:
        "200":
          description: It runs, whatever the store does.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [status]
                properties:
                  status: {type: string, enum: [ok]}

  /readyz:
    get:
      operationId: getReadiness
      tags: [open]
      summary: Tell a load balancer whether to send visitors here
      security: []
      responses:
        "200":
          description: The store is up, or the instance goes on without it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Readiness"}
        "503":
          description: The store is down, and on_store_error is refuse.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Readiness"}

  /metrics:
    get:
      operationId: getMetrics
      tags: [open]
      summary: Prometheus metrics
      security: []
      responses:
        "200": {description: This instance's metrics., content: {text/plain: {}}}

  /openapi.yaml:
    get:
      operationId: getDescription
      tags: [open]
      summary: This file
      security: []
      responses:
        "200": {description: This file., content: {application/yaml: {}}}

  /:
    get:
      operationId: getPanel
      tags: [open]
      summary: The panel, which asks for the token itself
      security: []
      responses:
        "200": {description: The page., content: {text/html: {}}}

  /panel/{file}:
    get:
      operationId: getPanelFile
      tags: [open]
      summary: A script, style or image of the panel
      security: []
      parameters:
        - {name: file, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The file., content: {"*/*": {}}}
        4XX: {$ref: "#/components/responses/Failure"}

components:
  securitySchemes:
    adminToken: {type: http, scheme: bearer, description: SLOWMODE_ADMIN_TOKEN opens every call.}
    apiToken: {type: http, scheme: bearer, description: SLOWMODE_API_TOKEN opens only check and refund.}

  parameters:
    RuleName: {name: name, in: path, required: true, schema: {type: string}}

  responses:
    Done:
      description: Done.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [success]
            properties:
              success: {type: boolean, enum: [true]}
    Rule:
      description: The rule as it is now in force.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Rule"}
    Refusal:
      description: A check does not fit. Or, if there is a WWW-Authenticate header, this address has sent more than 10 wrong tokens in a minute.
      headers:
        Retry-After: {required: true, schema: {type: integer, minimum: 1}}
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [success, code, rule, remaining_seconds, message, error]
            properties:
              success: {type: boolean, enum: [false]}
              code: {$ref: "#/components/schemas/RefusalCode"}
              rule: {type: string, description: Empty under a block.}
              remaining_seconds: {type: integer, minimum: 1}
              message: {type: string, description: For the visitor.}
              error: {type: string, description: The same as message.}
    Failure:
      description: The call failed.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [success, code, message, error]
            properties:
              success: {type: boolean, enum: [false]}
              code:
                type: string
                enum: [MALFORMED, INVALID, UNAUTHORIZED, FORBIDDEN, CROSS_ORIGIN, UNKNOWN_RULE, NOT_FOUND, METHOD_NOT_ALLOWED, TOO_LARGE, UNAVAILABLE]
              field: {type: string, description: "The first member that is wrong, such as checks[1].rule."}
              message: {type: string, description: "Each cause and its remedy, one a line."}
              error: {type: string, description: The same as message.}

  schemas:
    Time: {type: string, format: date-time}
    Limit: {type: string, example: 1 per 30s, description: 'As in the configuration file, or "off".'}
    Mode: {type: string, enum: [enforce, observe]}
    For: {type: string, example: 1h, description: How long it lasts. Without it there is no end.}
    Policy: {type: string, enum: [local, allow, refuse]}
    RefusalCode: {type: string, enum: [RATE_LIMITED, DUPLICATE, BLOCKED]}
    Key:
      description: One value for each part of the rule's "by", in that order; "all" needs none. 42 and "42" are the same.
      oneOf:
        - type: string
        - type: number
        - {type: array, items: {oneOf: [{type: string}, {type: number}]}}
    Check:
      type: object
      additionalProperties: false
      required: [rule]
      properties:
        rule: {type: string}
        key: {$ref: "#/components/schemas/Key"}
    Rule:
      type: object
      additionalProperties: false
      required: [name, limit, count, window_seconds, mode, match, by, configured, overridden]
      properties:
        name: {type: string}
        limit: {$ref: "#/components/schemas/Limit"}
        count: {type: integer, description: 0 if the rule is off.}
        window_seconds: {type: number}
        mode: {$ref: "#/components/schemas/Mode"}
        match: {type: array, items: {type: string}}
        by: {type: array, items: {type: string}, description: '["custom"] for a key function in Go.'}
        configured:
          type: object
          additionalProperties: false
          required: [limit, count, window_seconds, mode]
          properties:
            limit: {$ref: "#/components/schemas/Limit"}
            count: {type: integer}
            window_seconds: {type: number}
            mode: {$ref: "#/components/schemas/Mode"}
        overridden: {type: boolean}
        until: {$ref: "#/components/schemas/Time"}
    Block:
      type: object
      additionalProperties: false
      required: [address, ban, since]
      properties:
        address: {type: string}
        ban: {type: boolean, description: "Made by slowmode, and not by an operator."}
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}
    Change:
      type: object
      additionalProperties: false
      required: [time, from, action, subject]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        from: {type: string, description: 'The operator''s address, or "configuration" where an override lapsed.'}
        action: {type: string, enum: [override, clear, reset, block, unblock]}
        subject: {type: string, description: "A rule's name, or an address."}
        before: {type: string, example: 1 per 5s, description: "For a reset, the address if there is one."}
        after: {type: string, example: "1 per 30s, observe"}
        until: {$ref: "#/components/schemas/Time"}
    Refused:
      type: object
      additionalProperties: false
      required: [time, code, count, observed]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        rule: {type: string, description: Missing under a block.}
        code: {$ref: "#/components/schemas/RefusalCode"}
        address: {type: string}
        user: {type: string}
        id: {type: string, description: For /v1/reset.}
        count: {type: integer}
        observed: {type: boolean, description: "The rule only observes, and let the client through."}
    Counts:
      type: object
      additionalProperties: false
      required: [admitted, refused, would_refuse]
      properties:
        admitted: {type: integer}
        refused: {type: integer}
        would_refuse: {type: integer}
    RuleActivity:
      type: object
      additionalProperties: false
      required: [name, last_minute, last_hour]
      properties:
        name: {type: string}
        last_minute: {$ref: "#/components/schemas/Counts"}
        last_hour: {$ref: "#/components/schemas/Counts"}
        series:
          type: object
          description: One count for each bucket, oldest first.
          additionalProperties: false
          required: [admitted, refused, would_refuse]
          properties:
            admitted: {type: array, items: {type: integer}}
            refused: {type: array, items: {type: integer}}
            would_refuse: {type: array, items: {type: integer}}
    Status:
      type: object
      additionalProperties: false
      required: [instance, store, memory]
      properties:
        instance: {type: string, description: The host's name.}
        store:
          type: object
          additionalProperties: false
          required: [kind, up, since, errors, on_store_error]
          properties:
            kind: {type: string, example: sqlite}
            up: {type: boolean}
            since: {$ref: "#/components/schemas/Time"}
            errors: {type: integer}
            error: {type: string, description: Why it is down.}
            on_store_error: {$ref: "#/components/schemas/Policy"}
        memory:
          type: object
          additionalProperties: false
          required: [bytes, max_bytes, evictions]
          properties:
            bytes: {type: integer}
            max_bytes: {type: integer}
            evictions: {type: integer}
        proxy:
          type: object
          description: Present once guarded requests have come from what seems to be a proxy whose visitors all count as one.
          additionalProperties: false
          required: [peer, remedy]
          properties:
            peer: {type: string}
            remedy: {type: string, description: The line to add.}
    Readiness:
      type: object
      additionalProperties: false
      required: [status, store, on_store_error]
      properties:
        status: {type: string, enum: [ready, degraded, unavailable]}
        store: {type: string, enum: [up, down]}
        on_store_error: {$ref: "#/components/schemas/Policy"}
        since: {$ref: "#/components/schemas/Time"}
