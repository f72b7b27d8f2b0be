openapi: 3.1.0
info:
  title: Berth
  version: '1'
  description: 'Unknown fields are refused. In a PATCH, an absent field is unchanged. What you may not see is a 404.'
servers:
  - {url: /api/v1}
security:
  - {token: []}
paths:
  /requests:
    get:
      operationId: get_requests
      summary: 'List the requests that you may see, newest first'
      tags: [Requests]
      parameters:
        - {name: q, in: query, schema: {type: string}}
        - {name: kind, in: query, schema: {$ref: '#/components/schemas/Kind'}}
        - {name: state, in: query, schema: {$ref: '#/components/schemas/State'}}
        - {name: share, in: query, schema: {type: string}}
        - {name: group, in: query, schema: {type: string}}
        - {name: mine, in: query, schema: {type: boolean}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Request'}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_requests
      summary: 'File a request, save a draft, or as an admin grant directly'
      tags: [Requests]
      parameters: [{name: Idempotency-Key, in: header, schema: {type: string}}]
      requestBody:
        content:
          application/json:
            schema:
              allOf: [{$ref: '#/components/schemas/RequestFields'}]
              type: object
              required: [kind]
              properties: {kind: {$ref: '#/components/schemas/Kind'}, draft: {type: boolean}, direct: {type: boolean}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /requests/preview:
    post:
      operationId: post_requests_preview
      summary: 'Say what a request would give, and file nothing'
      tags: [Requests]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Terms'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Assessment'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /review:
    get:
      operationId: get_review
      summary: List what waits for your decision
      tags: [Requests]
      parameters:
        - {name: kind, in: query, schema: {$ref: '#/components/schemas/Kind'}}
        - {name: group, in: query, schema: {type: string}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Request'}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    get:
      operationId: get_requests_by_id
      summary: Show a request
      tags: [Requests]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: patch_requests_by_id
      summary: 'Edit a request, or amend its grant'
      tags: [Requests]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Edit'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: delete_requests_by_id
      summary: Discard a draft
      tags: [Requests]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  '/requests/{id}/file':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_requests_one_file
      summary: File a draft
      tags: [Requests]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Edit'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/timeline':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    get:
      operationId: get_requests_one_timeline
      summary: 'List a request''s history'
      tags: [Requests]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Event'}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/context':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    get:
      operationId: get_requests_one_context
      summary: 'Say who decides, what you can do, and how to submit jobs'
      tags: [Requests]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [can, deciders, submit_line, at_the_end, linked, earlier, evidence, waits_for_an_admin]
                properties:
                  can: {type: object, additionalProperties: {type: boolean}}
                  deciders: {type: array, items: {type: object, required: [login, name], properties: {login: {type: string}, name: {type: string}}}}
                  submit_line: {type: [string, 'null']}
                  at_the_end: {type: string}
                  linked: {type: array, items: {type: integer}}
                  earlier: {type: array, items: {type: integer}}
                  evidence: {oneOf: [{$ref: '#/components/schemas/Evidence'}, {type: 'null'}]}
                  waits_for_an_admin: {type: boolean}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/comments':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_requests_one_comments
      summary: Comment
      tags: [Requests]
      requestBody: {content: {application/json: {schema: {type: object, required: [text], properties: {text: {type: string}}}}}}
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  '/requests/{id}/preview':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_requests_one_preview
      summary: Say what approving would do
      tags: [Requests]
      requestBody:
        content: {application/json: {schema: {type: object, properties: {granted: {oneOf: [{$ref: '#/components/schemas/Terms'}, {type: 'null'}]}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Assessment'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/approve':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_requests_one_approve
      summary: 'Approve one revision, as asked or with less'
      tags: [Requests]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [revision]
              properties:
                revision: {type: integer}
                step: {type: [integer, 'null']}
                note: {type: [string, 'null']}
                granted: {oneOf: [{$ref: '#/components/schemas/Terms'}, {type: 'null'}]}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/reject':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_requests_one_reject
      summary: Reject one revision
      tags: [Requests]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [revision, note]
              properties: {revision: {type: integer}, step: {type: [integer, 'null']}, note: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/return':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_requests_one_return
      summary: Ask for changes
      tags: [Requests]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [revision, note]
              properties: {revision: {type: integer}, step: {type: [integer, 'null']}, note: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/withdraw':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_requests_one_withdraw
      summary: Withdraw a request or an amendment
      tags: [Requests]
      requestBody: {content: {application/json: {schema: {type: object, properties: {note: {type: [string, 'null']}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/end':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_requests_one_end
      summary: End a grant early
      tags: [Requests]
      requestBody:
        content: {application/json: {schema: {type: object, properties: {note: {type: [string, 'null']}, override: {type: [string, 'null']}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/give-back':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_requests_one_give_back
      summary: 'Give back a running reservation''s idle nodes or its remaining time'
      tags: [Requests]
      requestBody:
        content: {application/json: {schema: {type: object, required: [unused], properties: {unused: {type: string, enum: [nodes, time]}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/occurrences':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    get:
      operationId: get_requests_one_occurrences
      summary: 'List a reservation''s occurrences'
      tags: [Requests]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Occurrence'}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/occurrences/{day}/{how}':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
      - {name: day, in: path, required: true, schema: {type: string, format: date}}
      - {name: how, in: path, required: true, schema: {type: string, enum: [move, skip, restore]}}
    post:
      operationId: post_requests_one_occurrences_one_by_how
      summary: 'Move, skip or restore one occurrence'
      tags: [Requests]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [revision]
              properties:
                revision: {type: integer}
                starts_at: {$ref: '#/components/schemas/Moment'}
                ends_at: {$ref: '#/components/schemas/Moment'}
                override: {type: [string, 'null']}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/attachments':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    get:
      operationId: get_requests_one_attachments
      summary: 'List a request''s files'
      tags: [Requests]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [id, name, bytes]
                      properties: {id: {type: integer}, name: {type: string}, bytes: {type: integer}}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_requests_one_attachments
      summary: Attach a file
      tags: [Requests]
      parameters: [{name: name, in: query, required: true, schema: {type: string}}]
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {type: object, required: [id], properties: {id: {type: integer}}}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/requests/{id}/attachments/{file}':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
      - {name: file, in: path, required: true, schema: {type: integer}}
    get:
      operationId: get_requests_one_attachments_by_file
      summary: Download a file
      tags: [Requests]
      responses: {'200': {description: OK, content: {application/octet-stream: {}}}, default: {$ref: '#/components/responses/Problem'}}
    delete:
      operationId: delete_requests_one_attachments_by_file
      summary: Remove a file
      tags: [Requests]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /me:
    get:
      operationId: get_me
      summary: Show your account
      tags: [Account]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                allOf: [{$ref: '#/components/schemas/UserFields'}]
                type: object
                required: [linked, time_zone, zone_in_use, mail_progress, mail_digest, token]
                properties:
                  linked: {type: boolean}
                  time_zone: {type: [string, 'null']}
                  zone_in_use: {type: string}
                  mail_progress: {type: boolean}
                  mail_digest: {type: boolean}
                  token:
                    type: object
                    required: [id, expires_at, read_only]
                    properties: {id: {type: integer}, expires_at: {type: string, format: date-time}, read_only: {type: boolean}}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: patch_me
      summary: Change your preferences
      tags: [Account]
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {time_zone: {type: [string, 'null']}, mail_progress: {type: boolean}, mail_digest: {type: boolean}}}
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /me/password:
    post:
      operationId: post_me_password
      summary: Change your password
      tags: [Account]
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [current_password, password], properties: {current_password: {type: string}, password: {type: string}}}
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /me/sign-out:
    post:
      operationId: post_me_sign_out
      summary: End all of your sign-ins
      tags: [Account]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /tokens:
    get:
      operationId: get_tokens
      summary: List your tokens
      tags: [Account]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [id, label, created_at, expires_at, read_only]
                      properties:
                        id: {type: integer}
                        label: {type: string}
                        created_at: {type: string, format: date-time}
                        expires_at: {type: string, format: date-time}
                        read_only: {type: boolean}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_tokens
      summary: 'Make a token, which expires no later than the one that made it'
      tags: [Account]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [label]
              properties: {label: {type: string}, days: {$ref: '#/components/schemas/Typed'}, read_only: {type: boolean}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {type: object, required: [token], properties: {token: {type: string}}}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/tokens/{id}':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    delete:
      operationId: delete_tokens_by_id
      summary: Revoke a token
      tags: [Account]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /feeds:
    get:
      operationId: get_feeds
      summary: List your calendar feeds
      tags: [Account]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [id, cluster, created_at]
                      properties: {id: {type: integer}, cluster: {type: [string, 'null']}, created_at: {type: string, format: date-time}}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_feeds
      summary: 'Make a calendar feed of a cluster, or of your own reservations'
      tags: [Account]
      requestBody: {content: {application/json: {schema: {type: object, properties: {cluster: {type: [string, 'null']}}}}}}
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {type: object, required: [id, url], properties: {id: {type: integer}, url: {type: string}}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/feeds/{id}':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    delete:
      operationId: delete_feeds_by_id
      summary: Revoke a feed
      tags: [Account]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /users:
    get:
      operationId: get_users
      summary: List users
      tags: [People]
      parameters: [{name: q, in: query, schema: {type: string}}, {name: cursor, in: query, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/User'}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_users
      summary: Add and invite a user
      tags: [People]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/UserInput'}}}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/users/{login}':
    parameters:
      - {name: login, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_users_by_login
      summary: Show a user
      tags: [People]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: patch_users_by_login
      summary: Change or deactivate a user
      tags: [People]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/UserInput'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/User'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/users/{login}/invite':
    parameters:
      - {name: login, in: path, required: true, schema: {type: string}}
    post:
      operationId: post_users_one_invite
      summary: Mail a link to choose a password
      tags: [People]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  '/users/{login}/identity':
    parameters:
      - {name: login, in: path, required: true, schema: {type: string}}
    delete:
      operationId: delete_users_one_identity
      summary: Unlink an account from the directory
      tags: [People]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /groups:
    get:
      operationId: get_groups
      summary: List the groups that you may see
      tags: [People]
      parameters: [{name: q, in: query, schema: {type: string}}, {name: cursor, in: query, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [name, members, supervisors]
                      properties: {name: {type: string}, members: {type: integer}, supervisors: {type: array, items: {type: string}}}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_groups
      summary: Make a group
      tags: [People]
      requestBody: {content: {application/json: {schema: {type: object, required: [name], properties: {name: {type: string}}}}}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {$ref: '#/components/schemas/Group'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/groups/{group}':
    parameters:
      - {name: group, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_groups_by_group
      summary: Show a group
      tags: [People]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Group'}}}}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: patch_groups_by_group
      summary: Rename a group
      tags: [People]
      requestBody: {content: {application/json: {schema: {type: object, required: [name], properties: {name: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Group'}}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: delete_groups_by_group
      summary: Remove a group
      tags: [People]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  '/groups/{group}/members/{login}':
    parameters:
      - {name: group, in: path, required: true, schema: {type: string}}
      - {name: login, in: path, required: true, schema: {type: string}}
    put:
      operationId: put_groups_one_members_by_login
      summary: 'Add a member, or change their role'
      tags: [People]
      requestBody: {content: {application/json: {schema: {type: object, properties: {role: {$ref: '#/components/schemas/GroupRole'}}}}}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema: {type: object, required: [login, role], properties: {login: {type: string}, role: {$ref: '#/components/schemas/GroupRole'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: delete_groups_one_members_by_login
      summary: Take a member out of a group and its shares
      tags: [People]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /joining:
    get:
      operationId: get_joining
      summary: List who asks to join
      tags: [People]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [group, login, name, email, reason, created_at, shares]
                      properties:
                        group: {type: string}
                        login: {type: string}
                        name: {type: string}
                        email: {type: string}
                        reason: {type: string}
                        created_at: {type: string, format: date-time}
                        shares: {type: array, items: {type: string}}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_joining
      summary: Ask to join a group
      tags: [People]
      requestBody:
        content: {application/json: {schema: {type: object, required: [group, reason], properties: {group: {type: string}, reason: {type: string}}}}}
      responses: {'201': {description: Created}, default: {$ref: '#/components/responses/Problem'}}
  /joining/groups:
    get:
      operationId: get_joining_groups
      summary: Find groups to join
      tags: [People]
      parameters: [{name: q, in: query, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {type: string}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
  '/joining/{group}/{login}/approve':
    parameters:
      - {name: group, in: path, required: true, schema: {type: string}}
      - {name: login, in: path, required: true, schema: {type: string}}
    post:
      operationId: post_joining_one_one_approve
      summary: Admit someone
      tags: [People]
      requestBody:
        content: {application/json: {schema: {type: object, properties: {share: {type: [string, 'null']}, note: {type: [string, 'null']}}}}}
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  '/joining/{group}/{login}/decline':
    parameters:
      - {name: group, in: path, required: true, schema: {type: string}}
      - {name: login, in: path, required: true, schema: {type: string}}
    post:
      operationId: post_joining_one_one_decline
      summary: Decline someone
      tags: [People]
      requestBody: {content: {application/json: {schema: {type: object, properties: {note: {type: [string, 'null']}}}}}}
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /stand-ins:
    get:
      operationId: get_stand_ins
      summary: List stand-ins
      tags: [People]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [id, approver, stand_in, starts_at, ends_at]
                      properties:
                        id: {type: integer}
                        approver: {type: string}
                        stand_in: {type: string}
                        starts_at: {type: string, format: date-time}
                        ends_at: {type: string, format: date-time}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_stand_ins
      summary: Name a stand-in
      tags: [People]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [stand_in, ends_at]
              properties:
                stand_in: {type: string}
                ends_at: {$ref: '#/components/schemas/Moment'}
                starts_at: {oneOf: [{$ref: '#/components/schemas/Moment'}, {type: 'null'}]}
                approver: {type: [string, 'null']}
      responses:
        '201': {description: Created, content: {application/json: {schema: {type: object, required: [id], properties: {id: {type: integer}}}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/stand-ins/{id}':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    delete:
      operationId: delete_stand_ins_by_id
      summary: Remove a stand-in
      tags: [People]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /roster:
    post:
      operationId: post_roster
      summary: 'Import a roster, as CSV or xlsx'
      tags: [People]
      parameters: [{name: dry_run, in: query, schema: {type: boolean}}]
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [rows, changes, ignored_columns]
                properties:
                  rows: {type: integer}
                  changes: {type: array, items: {type: string}}
                  ignored_columns: {type: array, items: {type: string}}
        default: {$ref: '#/components/responses/Problem'}
  /shares:
    get:
      operationId: get_shares
      summary: List the shares that you may see
      tags: [Shares]
      parameters: [{name: q, in: query, schema: {type: string}}, {name: cursor, in: query, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Share'}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_shares
      summary: Make a share
      tags: [Shares]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/ShareInput'}}}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {$ref: '#/components/schemas/Share'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /share-preview:
    post:
      operationId: post_share_preview
      summary: Say what a new share would change on an existing account
      tags: [Shares]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/ShareInput'}}}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [changes, takes_over, commands]
                properties:
                  changes: {type: array, items: {type: string}}
                  takes_over: {type: boolean}
                  commands: {oneOf: [{$ref: '#/components/schemas/Commands'}, {type: 'null'}]}
        default: {$ref: '#/components/responses/Problem'}
  '/shares/{name}':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_shares_by_name
      summary: Show a share
      tags: [Shares]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Share'}}}}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: patch_shares_by_name
      summary: Change a share
      tags: [Shares]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/ShareInput'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Share'}}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: delete_shares_by_name
      summary: Remove a share
      tags: [Shares]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  '/shares/{name}/entitlement-check':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: post_shares_one_entitlement_check
      summary: Record that the entitlement was checked today
      tags: [Shares]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Share'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /clusters:
    get:
      operationId: get_clusters
      summary: List clusters
      tags: [Clusters]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {type: object, required: [name], properties: {name: {type: string}}}}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
  '/clusters/{name}':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_clusters_by_name
      summary: 'Show how Berth''s work on a cluster goes'
      tags: [Clusters]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Cluster'}}}}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: patch_clusters_by_name
      summary: Pause or resume all writes
      tags: [Clusters]
      requestBody: {content: {application/json: {schema: {type: object, required: [paused], properties: {paused: {type: boolean}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Cluster'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/clusters/{name}/check':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: post_clusters_one_check
      summary: Read the cluster and retry now
      tags: [Clusters]
      responses: {'202': {description: Accepted}, default: {$ref: '#/components/responses/Problem'}}
  '/clusters/{name}/removals':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: post_clusters_one_removals
      summary: Allow the held removals of members
      tags: [Clusters]
      requestBody: {content: {application/json: {schema: {type: object, required: [count], properties: {count: {type: integer}}}}}}
      responses: {'202': {description: Accepted}, default: {$ref: '#/components/responses/Problem'}}
  '/clusters/{name}/weights':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_clusters_one_weights
      summary: Download the fair-share weights as the file that PBS reads
      tags: [Clusters]
      responses: {'200': {description: OK, content: {application/octet-stream: {}}}, default: {$ref: '#/components/responses/Problem'}}
  '/clusters/{name}/priority':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_clusters_one_priority
      summary: Explain how priority works
      tags: [Clusters]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [guide, boost_levels, partitions, queues]
                properties:
                  guide: {type: array, items: {type: object, required: [heading, text], properties: {heading: {type: string}, text: {type: string}}}}
                  boost_levels:
                    type: array
                    items: {type: object, required: [name, points], properties: {name: {type: string}, points: {type: integer}}}
                  partitions: {type: array, items: {$ref: '#/components/schemas/Partition'}}
                  queues:
                    type: array
                    items:
                      type: object
                      required: [name, is_default, default_minutes, most_minutes, most_nodes, points, tier, qos]
                      properties:
                        name: {type: string}
                        is_default: {type: boolean}
                        default_minutes: {type: [integer, 'null']}
                        most_minutes: {type: [integer, 'null']}
                        most_nodes: {type: [integer, 'null']}
                        points: {type: integer}
                        tier: {type: integer}
                        qos: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Problem'}
  '/clusters/{name}/adoption':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_clusters_one_adoption
      summary: List the accounts that can be adopted
      tags: [Clusters]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [account, parent, members, ceiling, per_member, fair_share, left_alone]
                      properties:
                        account: {type: string}
                        parent: {type: [string, 'null']}
                        members: {type: array, items: {type: string}}
                        ceiling: {type: object}
                        per_member: {type: object}
                        fair_share: {type: [integer, 'null']}
                        left_alone: {type: array, items: {type: string}}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_clusters_one_adoption
      summary: Adopt accounts as shares
      tags: [Clusters]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [accounts]
              properties: {accounts: {type: array, items: {type: string}}, email_domain: {type: string}, members_from_scheduler: {type: boolean}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema: {type: object, required: [shares, new_users], properties: {shares: {type: integer}, new_users: {type: integer}}}
        default: {$ref: '#/components/responses/Problem'}
  /differences:
    get:
      operationId: get_differences
      summary: List where the schedulers differ from what Berth wants
      tags: [Clusters]
      parameters: [{name: cursor, in: query, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Difference'}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
  '/clusters/{name}/differences/{id}':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_clusters_one_differences_by_id
      summary: Restore or accept a hand edit
      tags: [Clusters]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [resolution]
              properties: {resolution: {type: string, enum: [restore, accept]}, observed: {type: [string, 'null']}}
      responses: {'202': {description: Accepted}, default: {$ref: '#/components/responses/Problem'}}
  /tasks:
    get:
      operationId: get_tasks
      summary: 'List the commands that wait for a person, and those to come'
      tags: [Clusters]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next, coming]
                properties:
                  items: {type: array, items: {$ref: '#/components/schemas/Task'}}
                  next: {type: [string, 'null']}
                  coming: {type: array, items: {$ref: '#/components/schemas/Task'}}
        default: {$ref: '#/components/responses/Problem'}
  '/tasks/{id}/done':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_tasks_one_done
      summary: 'Say that a task''s commands have been run'
      tags: [Clusters]
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [fingerprint], properties: {fingerprint: {type: string}, note: {type: [string, 'null']}}}
      responses: {'202': {description: Accepted}, default: {$ref: '#/components/responses/Problem'}}
  '/clusters/{name}/calendar':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_clusters_one_calendar
      summary: 'Say who holds which nodes, for up to 100 days'
      tags: [Calendar]
      parameters:
        - {name: starts_at, in: query, required: true, schema: {$ref: '#/components/schemas/Moment'}}
        - {name: ends_at, in: query, required: true, schema: {$ref: '#/components/schemas/Moment'}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Calendar'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/clusters/{name}/earliest':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_clusters_one_earliest
      summary: Find the earliest free slot
      tags: [Calendar]
      parameters:
        - {name: hours, in: query, required: true, schema: {$ref: '#/components/schemas/Typed'}}
        - {name: after, in: query, schema: {$ref: '#/components/schemas/Moment'}}
        - {name: share, in: query, schema: {type: string}}
        - {name: partition, in: query, schema: {type: string}}
        - {name: nodes, in: query, schema: {$ref: '#/components/schemas/Typed'}}
        - {name: gpus, in: query, schema: {$ref: '#/components/schemas/Typed'}}
        - {name: cores, in: query, schema: {$ref: '#/components/schemas/Typed'}}
        - {name: node_type, in: query, schema: {type: string}}
        - {name: node_names, in: query, schema: {type: string}}
        - {name: whole_cluster, in: query, schema: {type: boolean}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [starts_at, ends_at]
                properties: {starts_at: {type: string, format: date-time}, ends_at: {type: string, format: date-time}}
        default: {$ref: '#/components/responses/Problem'}
  /maintenance:
    get:
      operationId: get_maintenance
      summary: List maintenance
      tags: [Calendar]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Maintenance'}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_maintenance
      summary: Plan maintenance
      tags: [Calendar]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MaintenanceInput'}}}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {$ref: '#/components/schemas/PlannedMaintenance'}}}}
        default: {$ref: '#/components/responses/Problem'}
  /maintenance/preview:
    post:
      operationId: post_maintenance_preview
      summary: Say whom new maintenance would hit
      tags: [Calendar]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MaintenanceInput'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/PlannedMaintenance'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/maintenance/{id}':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    get:
      operationId: get_maintenance_by_id
      summary: Show maintenance
      tags: [Calendar]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Maintenance'}}}}
        default: {$ref: '#/components/responses/Problem'}
    patch:
      operationId: patch_maintenance_by_id
      summary: Change maintenance
      tags: [Calendar]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MaintenanceInput'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/PlannedMaintenance'}}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: delete_maintenance_by_id
      summary: 'End maintenance, or call it off'
      tags: [Calendar]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  '/maintenance/{id}/preview':
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: post_maintenance_one_preview
      summary: Say whom a change would hit
      tags: [Calendar]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/MaintenanceInput'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/PlannedMaintenance'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/clusters/{name}/jobs':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_clusters_one_jobs
      summary: List the jobs that you may see
      tags: [Jobs]
      parameters:
        - {name: whose, in: query, schema: {type: string, enum: [all, mine, lingering]}}
        - {name: login, in: query, schema: {type: string}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next, read_at, partitions]
                properties:
                  items: {type: array, items: {$ref: '#/components/schemas/Job'}}
                  next: {type: [string, 'null']}
                  read_at: {type: string, format: date-time}
                  partitions:
                    type: object
                    additionalProperties:
                      type: object
                      required: [waiting, running]
                      properties: {waiting: {type: integer}, running: {type: integer}}
        default: {$ref: '#/components/responses/Problem'}
  '/clusters/{name}/jobs/{job}':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      - {name: job, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_clusters_one_jobs_by_job
      summary: Say why a job waits
      tags: [Jobs]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Job'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/clusters/{name}/jobs/{job}/orders':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      - {name: job, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_clusters_one_jobs_one_orders
      summary: List the orders on a job
      tags: [Jobs]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [id, by, job, change, reason, due_at, closed_at, failure]
                      properties:
                        id: {type: integer}
                        by: {type: string}
                        job: {type: object}
                        change: {type: object, required: [action], properties: {action: {type: string}, points: {type: integer}}}
                        reason: {type: string}
                        due_at: {type: string, format: date-time}
                        closed_at: {type: [string, 'null'], format: date-time}
                        failure: {type: [string, 'null']}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: post_clusters_one_jobs_one_orders
      summary: Order a change to a job
      tags: [Jobs]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [action]
              properties:
                action: {type: string, enum: [lower, priority, raise, hold, release, end]}
                points: {$ref: '#/components/schemas/Typed'}
                reason: {type: string}
                without_notice: {type: boolean}
                delay_minutes: {$ref: '#/components/schemas/Typed'}
                is_violation: {type: boolean}
      responses: {'202': {description: Accepted}, default: {$ref: '#/components/responses/Problem'}}
  '/clusters/{name}/orders/{id}':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      - {name: id, in: path, required: true, schema: {type: integer}}
    delete:
      operationId: delete_clusters_one_orders_by_id
      summary: Call an order off
      tags: [Jobs]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  '/clusters/{name}/job-check':
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: post_clusters_one_job_check
      summary: Check a job script
      tags: [Jobs]
      requestBody:
        content:
          application/json: {schema: {type: object, required: [script], properties: {script: {type: string}, owner: {type: [string, 'null']}}}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [fits, findings, directives]
                properties:
                  fits: {type: boolean}
                  findings:
                    type: array
                    items:
                      type: object
                      required: [text, is_fault, remedy]
                      properties: {text: {type: string}, is_fault: {type: boolean}, remedy: {type: [object, 'null']}}
                  directives: {type: array, items: {type: string}}
        default: {$ref: '#/components/responses/Problem'}
  '/users/{login}/jobs':
    parameters:
      - {name: login, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_users_one_jobs
      summary: 'List a person''s finished jobs'
      tags: [Jobs]
      parameters: [{name: cursor, in: query, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next, summary]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [job, percent_used, hint]
                      properties:
                        job: {$ref: '#/components/schemas/FinishedJob'}
                        percent_used: {$ref: '#/components/schemas/Efficiency'}
                        hint: {type: [string, 'null']}
                  next: {type: [string, 'null']}
                  summary: {oneOf: [{$ref: '#/components/schemas/Evidence'}, {type: 'null'}]}
        default: {$ref: '#/components/responses/Problem'}
  /conduct:
    get:
      operationId: get_conduct
      summary: List everyone with a record
      tags: [Conduct]
      parameters: [{name: q, in: query, schema: {type: string}}, {name: cursor, in: query, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [login, name, violations, recent, prompts_restriction, restricted_until]
                      properties:
                        login: {type: string}
                        name: {type: string}
                        violations: {type: integer}
                        recent: {type: integer}
                        prompts_restriction: {type: boolean}
                        restricted_until: {type: [string, 'null'], format: date-time}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
  '/users/{login}/conduct':
    parameters:
      - {name: login, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_users_one_conduct
      summary: 'Show a person''s record'
      tags: [Conduct]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Conduct'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/users/{login}/violations':
    parameters:
      - {name: login, in: path, required: true, schema: {type: string}}
    post:
      operationId: post_users_one_violations
      summary: Record a violation
      tags: [Conduct]
      requestBody: {content: {application/json: {schema: {type: object, required: [note], properties: {note: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Conduct'}}}}
        default: {$ref: '#/components/responses/Problem'}
  '/users/{login}/violations/{id}':
    parameters:
      - {name: login, in: path, required: true, schema: {type: string}}
      - {name: id, in: path, required: true, schema: {type: integer}}
    delete:
      operationId: delete_users_one_violations_by_id
      summary: Strike a violation out
      tags: [Conduct]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  '/users/{login}/restriction':
    parameters:
      - {name: login, in: path, required: true, schema: {type: string}}
    post:
      operationId: post_users_one_restriction
      summary: Stop a person from submitting jobs
      tags: [Conduct]
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [ends_at, reason], properties: {ends_at: {$ref: '#/components/schemas/Moment'}, reason: {type: string}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Conduct'}}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: delete_users_one_restriction
      summary: Lift a restriction
      tags: [Conduct]
      responses: {'204': {description: Done}, default: {$ref: '#/components/responses/Problem'}}
  /openapi.json:
    get:
      operationId: get_openapi_json
      summary: Give this description
      tags: [Site]
      security: [{}]
      responses: {'200': {description: OK, content: {application/json: {schema: {type: object}}}}, default: {$ref: '#/components/responses/Problem'}}
  /policy:
    get:
      operationId: get_policy
      summary: 'Give the site''s rules and questions'
      tags: [Site]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [text, approvers, holidays, rules, questions]
                properties:
                  text: {type: string}
                  approvers: {type: object, additionalProperties: {type: string}}
                  holidays: {type: array, items: {type: string, format: date}}
                  rules: {type: array, items: {type: object}}
                  questions: {type: array, items: {type: object}}
        default: {$ref: '#/components/responses/Problem'}
  '/reports/{topic}':
    parameters:
      - {name: topic, in: path, required: true, schema: {type: string, enum: [use, reserved, charges, grants, decisions, exceptions]}}
    get:
      operationId: get_reports_by_topic
      summary: 'Give a report, for months like 2027-03'
      tags: [Site]
      parameters:
        - {name: from, in: query, schema: {type: string}}
        - {name: to, in: query, schema: {type: string}}
        - {name: group, in: query, schema: {type: string}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [from, to, items]
                properties: {from: {type: string}, to: {type: string}, items: {type: array, items: {type: object}}}
        default: {$ref: '#/components/responses/Problem'}
  '/reports/{topic}/export':
    parameters:
      - {name: topic, in: path, required: true, schema: {type: string, enum: [use, reserved, charges, grants, decisions, exceptions]}}
    get:
      operationId: get_reports_one_export
      summary: Download a report
      tags: [Site]
      parameters:
        - {name: from, in: query, schema: {type: string}}
        - {name: to, in: query, schema: {type: string}}
        - {name: group, in: query, schema: {type: string}}
      responses: {'200': {description: OK, content: {text/csv: {}}}, default: {$ref: '#/components/responses/Problem'}}
  '/export/{list}':
    parameters:
      - {name: list, in: path, required: true, schema: {type: string, enum: [roster, groups, shares, requests, review, tasks, differences, audit]}}
    get:
      operationId: get_export_by_list
      summary: Download a list
      tags: [Site]
      parameters:
        - {name: q, in: query, schema: {type: string}}
        - {name: kind, in: query, schema: {$ref: '#/components/schemas/Kind'}}
        - {name: state, in: query, schema: {$ref: '#/components/schemas/State'}}
        - {name: share, in: query, schema: {type: string}}
        - {name: group, in: query, schema: {type: string}}
        - {name: mine, in: query, schema: {type: boolean}}
        - {name: cursor, in: query, schema: {type: string}}
      responses: {'200': {description: OK, content: {text/csv: {}}}, default: {$ref: '#/components/responses/Problem'}}
  /audit:
    get:
      operationId: get_audit
      summary: Search the audit trail
      tags: [Site]
      parameters: [{name: q, in: query, schema: {type: string}}, {name: cursor, in: query, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: '#/components/schemas/Event'}}, next: {$ref: '#/components/schemas/Cursor'}}
        default: {$ref: '#/components/responses/Problem'}
  /mail:
    get:
      operationId: get_mail
      summary: List the outbox
      tags: [Site]
      parameters: [{name: cursor, in: query, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [id, created_at, name, email, letter, error, due_at, sent_at]
                      properties:
                        id: {type: integer}
                        created_at: {type: string, format: date-time}
                        name: {type: string}
                        email: {type: string}
                        letter: {type: object}
                        error: {type: [string, 'null']}
                        due_at: {type: string, format: date-time}
                        sent_at: {type: [string, 'null'], format: date-time}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
  /mail/retry:
    post:
      operationId: post_mail_retry
      summary: Retry delayed mail and webhooks now
      tags: [Site]
      responses: {'202': {description: Accepted}, default: {$ref: '#/components/responses/Problem'}}
  /webhooks:
    get:
      operationId: get_webhooks
      summary: Say what waits for each webhook
      tags: [Site]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [name, waiting, error]
                      properties: {name: {type: string}, waiting: {type: integer}, error: {type: [string, 'null']}}
                  next: {$ref: '#/components/schemas/Cursor'}
        default: {$ref: '#/components/responses/Problem'}
components:
  securitySchemes: {token: {type: http, scheme: bearer}}
  responses:
    Problem:
      description: '401, 403, 404, 409 (stale revision, wrong state or nodes taken), 422 or 429'
      content: {'application/problem+json': {schema: {$ref: '#/components/schemas/Problem'}}}
  schemas:
    Typed:
      description: 'A value as a person would type it, such as 20 or "1.5T". In a PATCH, null clears it.'
      type: [number, string, boolean, 'null']
    Moment:
      description: 'RFC 3339, or without an offset in your zone. A bare date as an end means the following midnight.'
      type: string
    Cursor:
      description: 'Pass it as ?cursor= for the next page.'
      type: [string, 'null']
    Problem:
      type: object
      required: [status, title, detail]
      properties:
        status: {type: integer}
        title: {type: string}
        detail: {type: string}
        field: {type: [string, 'null']}
        errors:
          type: array
          items: {type: object, required: [field, message, rule], properties: {field: {type: string}, message: {type: string}, rule: {type: boolean}}}
        next_slot: {oneOf: [{$ref: '#/components/schemas/Window'}, {type: 'null'}]}
        alternatives:
          type: array
          items:
            type: object
            required: [change, label, fields]
            properties: {change: {type: string}, label: {type: string}, fields: {type: object}}
    Window:
      type: object
      required: [starts_at, ends_at]
      properties: {starts_at: {type: string, format: date-time}, ends_at: {type: string, format: date-time}}
    Amounts:
      type: object
      properties:
        cores: {$ref: '#/components/schemas/Typed'}
        memory_gib: {$ref: '#/components/schemas/Typed'}
        gpus: {$ref: '#/components/schemas/Typed'}
        jobs: {$ref: '#/components/schemas/Typed'}
        gpu_types: {type: [object, 'null'], additionalProperties: {$ref: '#/components/schemas/Typed'}}
    Budget:
      type: object
      properties: {core_hours: {$ref: '#/components/schemas/Typed'}, gpu_hours: {$ref: '#/components/schemas/Typed'}}
    Hours:
      type: object
      required: [core_hours, gpu_hours]
      properties: {core_hours: {type: number}, gpu_hours: {type: number}}
    Kind:
      type: string
      enum: [reservation, boost, exception, allocation]
    State:
      type: string
      enum: [draft, awaiting_supervisor, awaiting_admin, changes_requested, approved, rejected, withdrawn, lapsed]
    Sync:
      type: string
      enum: [pending, applied, failing, drifted]
    GroupRole:
      type: string
      enum: [member, supervisor, it_admin]
    RequestFields:
      type: object
      properties:
        kind: {$ref: '#/components/schemas/Kind'}
        share: {type: [string, 'null']}
        reason: {type: [string, 'null']}
        owner: {type: [string, 'null']}
        starts_at: {oneOf: [{$ref: '#/components/schemas/Moment'}, {type: 'null'}]}
        ends_at: {oneOf: [{$ref: '#/components/schemas/Moment'}, {type: 'null'}]}
        answers: {type: [object, 'null'], additionalProperties: {$ref: '#/components/schemas/Typed'}}
        partition: {type: [string, 'null']}
        nodes: {$ref: '#/components/schemas/Typed'}
        gpus: {$ref: '#/components/schemas/Typed'}
        cores: {$ref: '#/components/schemas/Typed'}
        node_type: {type: [string, 'null']}
        node_names: {type: [string, 'null']}
        whole_cluster: {type: [boolean, 'null']}
        users: {type: [array, 'null'], items: {type: string}}
        raise_limits: {type: [boolean, 'null']}
        repeat: {type: [string, 'null']}
        skip: {type: [array, 'null'], items: {type: string}}
        moves:
          type: [object, 'null']
          additionalProperties:
            type: [object, 'null']
            required: [starts_at, ends_at]
            properties: {starts_at: {$ref: '#/components/schemas/Moment'}, ends_at: {$ref: '#/components/schemas/Moment'}}
        jobs: {type: [array, 'null'], items: {$ref: '#/components/schemas/Typed'}}
        level: {type: [string, 'null']}
        ceiling: {oneOf: [{$ref: '#/components/schemas/Amounts'}, {type: 'null'}]}
        per_member: {oneOf: [{$ref: '#/components/schemas/Amounts'}, {type: 'null'}]}
        action: {type: string, enum: [new, change, renew, top_up]}
        name: {type: [string, 'null']}
        group: {type: [string, 'null']}
        cluster: {type: [string, 'null']}
        account: {type: [string, 'null']}
        qos: {type: [string, 'null']}
        parent: {type: [string, 'null']}
        priority_factor: {$ref: '#/components/schemas/Typed'}
        entitlement: {oneOf: [{$ref: '#/components/schemas/Amounts'}, {type: 'null'}]}
        budget: {oneOf: [{$ref: '#/components/schemas/Budget'}, {type: 'null'}]}
        members: {type: [array, 'null'], items: {type: string}}
        add_members: {type: [array, 'null'], items: {type: string}}
        remove_members: {type: [array, 'null'], items: {type: string}}
        attachments: {type: array, items: {type: integer}}
        override: {type: [string, 'null']}
    Terms:
      allOf: [{$ref: '#/components/schemas/RequestFields'}]
      type: object
      properties: {}
    Link:
      type: object
      required: [share]
      properties: {share: {type: string}, ceiling: {$ref: '#/components/schemas/Amounts'}, per_member: {$ref: '#/components/schemas/Amounts'}}
    Edit:
      allOf: [{$ref: '#/components/schemas/RequestFields'}]
      type: object
      required: [revision]
      properties: {revision: {type: integer}, direct: {type: boolean}}
    Grant:
      type: object
      required: [state, sync, starts_at, ends_at, ended_early, detail, retry_at, scheduler_name, scheduler_id, nodes, degraded, used_percent]
      properties:
        state: {type: string, enum: [scheduled, active, ended]}
        sync: {$ref: '#/components/schemas/Sync'}
        starts_at: {type: string, format: date-time}
        ends_at: {type: [string, 'null'], format: date-time}
        ended_early: {type: boolean}
        detail: {type: string}
        retry_at: {type: [string, 'null'], format: date-time}
        scheduler_name: {type: [string, 'null']}
        scheduler_id: {type: [string, 'null']}
        nodes: {type: [array, 'null'], items: {type: string}}
        degraded: {type: boolean}
        used_percent: {type: [number, 'null']}
    Request:
      allOf: [{$ref: '#/components/schemas/RequestFields'}]
      type: object
      required: [id, state, revision, title, step, approvers, waiting_for, linked_to, filed_by, created_at, granted, grant]
      properties:
        id: {type: integer}
        state: {$ref: '#/components/schemas/State'}
        revision: {type: integer}
        title: {type: string}
        step: {type: integer}
        approvers: {type: array, items: {type: string}}
        waiting_for: {type: [string, 'null']}
        linked_to: {type: [integer, 'null']}
        links: {type: array, items: {$ref: '#/components/schemas/Link'}}
        filed_by: {type: string}
        created_at: {type: string, format: date-time}
        granted:
          oneOf:
            - allOf: [{$ref: '#/components/schemas/RequestFields'}]
              type: object
              required: [links]
              properties: {links: {type: array, items: {$ref: '#/components/schemas/Link'}}}
            - {type: 'null'}
        grant: {oneOf: [{$ref: '#/components/schemas/Grant'}, {type: 'null'}]}
    Commands:
      type: object
      required: [apply, take_back, by_hand]
      properties: {apply: {type: array, items: {type: string}}, take_back: {type: array, items: {type: string}}, by_hand: {type: boolean}}
    Assessment:
      type: object
      required: [changes, facts, impact, warnings, commands]
      properties:
        changes: {type: object, additionalProperties: {type: string}}
        facts: {type: object, additionalProperties: {type: string}}
        impact: {type: object, additionalProperties: {type: string}}
        warnings: {type: array, items: {type: string}}
        commands: {oneOf: [{$ref: '#/components/schemas/Commands'}, {type: 'null'}]}
    Occurrence:
      type: object
      required: [day, state, starts_at, ends_at, moved, scheduler_name, scheduler_id, nodes, lost_nodes, busy_nodes, offer, used]
      properties:
        day: {type: [string, 'null'], format: date}
        state: {type: string}
        starts_at: {type: string, format: date-time}
        ends_at: {type: string, format: date-time}
        moved: {type: boolean}
        scheduler_name: {type: [string, 'null']}
        scheduler_id: {type: [string, 'null']}
        nodes: {type: [array, 'null'], items: {type: string}}
        lost_nodes: {type: array, items: {type: string}}
        busy_nodes: {type: [array, 'null'], items: {type: string}}
        offer:
          type: [object, 'null']
          required: [starts_at, ends_at, applies_at_once]
          properties: {starts_at: {type: string, format: date-time}, ends_at: {type: string, format: date-time}, applies_at_once: {type: boolean}}
        used:
          type: [object, 'null']
          required: [until, hours, reserved, percent]
          properties:
            until: {type: string, format: date-time}
            hours: {$ref: '#/components/schemas/Hours'}
            reserved: {$ref: '#/components/schemas/Hours'}
            percent: {type: [number, 'null']}
    Event:
      type: object
      required: [id, at, kind, actor, request, revision, summary, note]
      properties:
        id: {type: integer}
        at: {type: string, format: date-time}
        kind: {type: string, enum: [change, edit, decision, comment, command, outcome]}
        actor: {type: string}
        request: {type: [integer, 'null']}
        revision: {type: [integer, 'null']}
        summary: {type: string}
        note: {type: string}
    UserFields:
      type: object
      properties:
        login: {type: string}
        email: {type: string}
        name: {type: [string, 'null']}
        cluster_login: {type: [string, 'null']}
        site_role: {type: string, enum: [user, admin, auditor]}
        admin: {type: boolean}
        active: {type: boolean}
    UserInput:
      allOf: [{$ref: '#/components/schemas/UserFields'}]
      type: object
      properties: {}
    User:
      allOf: [{$ref: '#/components/schemas/UserFields'}]
      type: object
      required: [linked]
      properties: {linked: {type: boolean}}
    Group:
      type: object
      required: [name, members]
      properties:
        name: {type: string}
        members:
          type: array
          items:
            type: object
            required: [login, name, role, active, shares]
            properties:
              login: {type: string}
              name: {type: string}
              role: {$ref: '#/components/schemas/GroupRole'}
              active: {type: boolean}
              shares: {type: array, items: {type: string}}
    ShareFields:
      type: object
      properties:
        name: {type: string}
        group: {type: string}
        cluster: {type: [string, 'null']}
        account: {type: [string, 'null']}
        qos: {type: [string, 'null']}
        parent: {type: [string, 'null']}
        members: {type: array, items: {type: string}}
        priority_factor: {$ref: '#/components/schemas/Typed'}
        fair_share: {$ref: '#/components/schemas/Typed'}
        entitlement: {oneOf: [{$ref: '#/components/schemas/Amounts'}, {type: 'null'}]}
        entitlement_checked_on: {type: [string, 'null']}
        ceiling: {oneOf: [{$ref: '#/components/schemas/Amounts'}, {type: 'null'}]}
        per_member: {oneOf: [{$ref: '#/components/schemas/Amounts'}, {type: 'null'}]}
        budget: {oneOf: [{$ref: '#/components/schemas/Budget'}, {type: 'null'}]}
        starts_at: {oneOf: [{$ref: '#/components/schemas/Moment'}, {type: 'null'}]}
        ends_at: {oneOf: [{$ref: '#/components/schemas/Moment'}, {type: 'null'}]}
        open_to_managers: {type: boolean}
        members_from_scheduler: {type: boolean}
    ShareInput:
      allOf: [{$ref: '#/components/schemas/ShareFields'}]
      type: object
      properties: {}
    Share:
      allOf: [{$ref: '#/components/schemas/ShareFields'}]
      type: object
      required: [member_count, spent, ceiling_in_force, in_use]
      properties:
        member_count: {type: integer}
        spent: {oneOf: [{$ref: '#/components/schemas/Hours'}, {type: 'null'}]}
        ceiling_in_force: {oneOf: [{$ref: '#/components/schemas/Amounts'}, {type: 'null'}]}
        in_use: {$ref: '#/components/schemas/Amounts'}
        differences: {type: array, items: {$ref: '#/components/schemas/Difference'}}
    Difference:
      type: object
      required: [id, cluster, what, status, since, wanted, observed, detail, retry_at, requests, accepting, answered]
      properties:
        id: {type: integer}
        cluster: {type: string}
        what: {type: string}
        status: {type: string, enum: [pending, failing, drifted, held, refused]}
        since: {type: string, format: date-time}
        wanted: {type: string}
        observed: {type: string}
        detail: {type: [string, 'null']}
        retry_at: {type: [string, 'null'], format: date-time}
        requests: {type: array, items: {type: integer}}
        accepting: {type: [string, 'null']}
        answered: {type: boolean}
    Partition:
      type: object
      required: [name, nodes, usable, reservable]
      properties: {name: {type: string}, nodes: {type: integer}, usable: {type: integer}, reservable: {type: integer}}
    Cluster:
      type: object
      required: [name, paused, manual, readable, lanes, differences, held_removals, overdue, partitions, flaws, caveats, weights_file]
      properties:
        name: {type: string}
        paused: {type: boolean}
        manual: {type: boolean}
        readable: {type: boolean}
        lanes:
          type: array
          items:
            type: object
            required: [lane, read_at, error, waiting_commands]
            properties:
              lane: {type: string}
              read_at: {type: [string, 'null'], format: date-time}
              error: {type: [string, 'null']}
              waiting_commands: {type: array, items: {type: string}}
        differences: {type: array, items: {$ref: '#/components/schemas/Difference'}}
        held_removals: {type: integer}
        overdue:
          type: array
          items:
            type: object
            required: [request, title, ended_at]
            properties: {request: {type: integer}, title: {type: string}, ended_at: {type: string, format: date-time}}
        partitions: {type: array, items: {$ref: '#/components/schemas/Partition'}}
        flaws:
          type: array
          items: {type: object, required: [spoils, problem, fix], properties: {spoils: {type: string}, problem: {type: string}, fix: {type: string}}}
        caveats: {type: array, items: {type: object, required: [about, text], properties: {about: {type: [string, 'null']}, text: {type: string}}}}
        weights_file: {type: [string, 'null']}
    Task:
      type: object
      required: [id, cluster, title, request, is_take_back, due_at, commands, message, fingerprint]
      properties:
        id: {type: [integer, 'null']}
        cluster: {type: string}
        title: {type: string}
        request: {type: [integer, 'null']}
        is_take_back: {type: boolean}
        due_at: {type: string, format: date-time}
        commands: {type: array, items: {type: string}}
        message: {type: string}
        fingerprint: {type: string}
    Particulars:
      type: object
      required: [id, group, owner]
      properties: {id: {type: integer}, group: {type: string}, owner: {type: string}}
    Calendar:
      type: object
      required: [node_types, holds, waiting]
      properties:
        node_types:
          type: array
          items:
            type: object
            required: [name, partition, hardware, nodes]
            properties:
              name: {type: string}
              partition: {type: string}
              hardware: {type: object, additionalProperties: {type: integer}}
              nodes: {type: array, items: {type: string}}
        holds:
          type: array
          items:
            type: object
            required: [holder, name, request, starts_at, ends_at, nodes]
            properties:
              holder: {type: string}
              name: {type: [string, 'null']}
              request: {oneOf: [{$ref: '#/components/schemas/Particulars'}, {type: 'null'}]}
              starts_at: {type: string, format: date-time}
              ends_at: {type: string, format: date-time}
              nodes: {type: array, items: {type: string}}
        waiting:
          type: array
          items:
            type: object
            required: [partition, nodes, node_type, request, starts_at, ends_at]
            properties:
              partition: {type: string}
              nodes: {type: integer}
              node_type: {type: [string, 'null']}
              request: {oneOf: [{$ref: '#/components/schemas/Particulars'}, {type: 'null'}]}
              starts_at: {type: string, format: date-time}
              ends_at: {type: string, format: date-time}
    MaintenanceInput:
      type: object
      properties:
        cluster: {type: [string, 'null']}
        partition: {type: [string, 'null']}
        node_names: {type: [string, 'null']}
        starts_at: {oneOf: [{$ref: '#/components/schemas/Moment'}, {type: 'null'}]}
        ends_at: {$ref: '#/components/schemas/Moment'}
        reason: {type: string}
    MaintenanceFields:
      type: object
      required: [id, cluster, nodes, starts_at, ends_at, ended_at, reason]
      properties:
        id: {type: integer}
        cluster: {type: string}
        nodes: {type: array, items: {type: string}}
        starts_at: {type: string, format: date-time}
        ends_at: {type: string, format: date-time}
        ended_at: {type: [string, 'null'], format: date-time}
        reason: {type: string}
    Maintenance:
      allOf: [{$ref: '#/components/schemas/MaintenanceFields'}]
      type: object
      required: [sync, detail]
      properties: {sync: {$ref: '#/components/schemas/Sync'}, detail: {type: [string, 'null']}}
    PlannedMaintenance:
      allOf: [{$ref: '#/components/schemas/MaintenanceFields'}]
      type: object
      required: [effect]
      properties:
        effect:
          type: object
          required: [reservations, waiting, running_jobs, commands]
          properties:
            reservations:
              type: array
              items:
                type: object
                required: [request, title, owner, starts_at, ends_at, lost, replaced, offer]
                properties:
                  request: {type: integer}
                  title: {type: string}
                  owner: {type: string}
                  starts_at: {type: string, format: date-time}
                  ends_at: {type: string, format: date-time}
                  lost: {type: array, items: {type: string}}
                  replaced: {type: [string, 'null']}
                  offer: {oneOf: [{$ref: '#/components/schemas/Window'}, {type: 'null'}]}
            waiting: {type: array, items: {type: integer}}
            running_jobs: {type: integer}
            commands: {oneOf: [{$ref: '#/components/schemas/Commands'}, {type: 'null'}]}
    Job:
      type: object
      required: [id, name, owner, account, qos, partition, state, reason, size, nodes, minutes, starts_at, priority, factors, rank, explanation, advice, action, backfill, is_lingering, read_at]
      properties:
        id: {type: string}
        name: {type: string}
        owner: {type: string}
        account: {type: string}
        qos: {type: string}
        partition: {type: string}
        state: {type: string, enum: [pending, running]}
        reason: {type: [string, 'null']}
        size: {$ref: '#/components/schemas/Amounts'}
        nodes: {type: integer}
        minutes: {type: [integer, 'null']}
        starts_at: {type: [string, 'null'], format: date-time}
        priority: {type: integer}
        factors: {type: [object, 'null'], additionalProperties: {type: integer}}
        rank: {type: [integer, 'null']}
        explanation: {type: string}
        advice: {type: [string, 'null']}
        action: {type: [object, 'null']}
        backfill: {type: [string, 'null']}
        is_lingering: {type: boolean}
        read_at: {type: string, format: date-time}
    Efficiency:
      type: object
      required: [cpu, memory, gpu, time]
      properties: {cpu: {type: [number, 'null']}, memory: {type: [number, 'null']}, gpu: {type: [number, 'null']}, time: {type: [number, 'null']}}
    Evidence:
      type: object
      required: [jobs, median, hint]
      properties: {jobs: {type: integer}, median: {$ref: '#/components/schemas/Efficiency'}, hint: {type: string}}
    FinishedJob:
      type: object
      required: [id, name, login, account, qos, outcome, starts_at, ends_at, minutes, cores, memory_mib, gpus, cpu_seconds, peak_mib, gpu_percent]
      properties:
        id: {type: string}
        name: {type: string}
        login: {type: string}
        account: {type: string}
        qos: {type: string}
        outcome: {type: string, enum: [completed, failed, cancelled, out_of_time, out_of_memory]}
        starts_at: {type: string, format: date-time}
        ends_at: {type: string, format: date-time}
        minutes: {type: [integer, 'null']}
        cores: {type: integer}
        memory_mib: {type: integer}
        gpus: {type: integer}
        cpu_seconds: {type: [number, 'null']}
        peak_mib: {type: [integer, 'null']}
        gpu_percent: {type: [number, 'null']}
    Conduct:
      type: object
      required: [violations, restrictions, recent, prompts_restriction, accounts]
      properties:
        violations:
          type: array
          items:
            type: object
            required: [id, at, by, note]
            properties: {id: {type: integer}, at: {type: string, format: date-time}, by: {type: string}, note: {type: string}}
        restrictions:
          type: array
          items:
            type: object
            required: [starts_at, ends_at, by, reason]
            properties:
              starts_at: {type: string, format: date-time}
              ends_at: {type: string, format: date-time}
              by: {type: string}
              reason: {type: string}
        recent: {type: integer}
        prompts_restriction: {type: boolean}
        accounts: {type: array, items: {type: array}}
