---
- name: Show a message of the day
  hosts: localhost
  roles: [motd]
