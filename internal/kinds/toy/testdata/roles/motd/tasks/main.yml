---
- name: Write the message
  airlift.host.files:
    files:
      - {path: /etc/motd.airlift, content: "{{ motd_text }}", mode: "0644"}
