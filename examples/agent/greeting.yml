---
- name: Greet those who log in
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Write the greeting
      airlift.host.files:
        files:
          - {path: /etc/greeting, content: "{{ greeting }}", mode: "0644"}
