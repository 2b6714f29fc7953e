# Paste this at https://api.slack.com/apps under "Create New App", "From a manifest".
# docs/slack.md has the steps, what each scope is for, and the changes for HTTP events and agents.
display_information:
  name: Countersign
  description: Uses your tools, and waits for a person's click before anything consequential.
features:
  bot_user:
    display_name: countersign
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - files:read
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:read
      - im:write
      - mpim:history
      - mpim:read
      - usergroups:read
      - users:read
settings:
  socket_mode_enabled: true
  token_rotation_enabled: false
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.channels
      - message.groups
      - message.im
      - message.mpim
