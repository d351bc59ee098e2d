---
- name: Write one file
  hosts: localhost
  tasks:
    - name: Fail on request
      ansible.builtin.fail:
      when: contract_text == "fail"

    - name: Write the file
      airlift.host.files:
        files:
          - {path: /etc/airlift-contract, content: "{{ contract_text }}", mode: "0644"}
