agora_bindings: 1
bindings:
- side: sender
  task: add_label
  target: http://localhost:3000
  rung: routine
  fingerprint: '56a7f2e89bddc498f49e149bdcccbef9'
  protocol: '5c472203b4c32f31f0ce81fd99ce4be25ce8b111'
  routine: |
    def run(value):
        owner = value['owner']
        repo = value['repo']
        number = value['number']
        name = value['label']
        page = 1
        while True:
            labels = call('issueListLabels', {'owner': owner, 'repo': repo, 'page': page})
            if not isinstance(labels, list):
                raise ValueError('expected a list of labels')
            if not labels:
                raise ValueError(f'no label named {name}')
            for label in labels:
                if label['name'] == name:
                    if not isinstance(label['id'], int):
                        raise ValueError('expected an integer label id')
                    call('issueAddLabel', {'owner': owner, 'repo': repo, 'index': number, 'labels': [label['id']]})
                    return None
            page += 1
  arguments:
  - label
  - number
  - owner
  - repo
  calls:
  - issueListLabels
  - issueAddLabel
  example:
    arguments:
      owner: acme
      repo: storefront
      number: 42
      label: urgent
    calls:
    - task: issueListLabels
      sent:
        owner: acme
        repo: storefront
        page: 1
      received:
      - id: 11
        name: bug
      - id: 12
        name: docs
    - task: issueListLabels
      sent:
        owner: acme
        repo: storefront
        page: 2
      received:
      - id: 15
        name: not urgent
    - task: issueListLabels
      sent:
        owner: acme
        repo: storefront
        page: 3
      received:
      - id: 18
        name: question
      - id: 19
        name: urgent
    - task: issueAddLabel
      sent:
        owner: acme
        repo: storefront
        index: 42
        labels:
        - 19
      received:
      - id: 19
        name: urgent
    result: null
  checks:
  - types
  - effect
  - names
  - values
  - constants
  - units
  - currency
  - pages
  - trials
  - same_job
  - second_opinion
  relies_on:
    issueListLabels:
      description: Get all of a repository's labels GET /repos/{owner}/{repo}/labels
      effect: read
      argument owner: 'string: owner of the repo'
      argument repo: 'string: name of the repo'
      argument page: 'integer, optional: page number of results to return (1-based)'
      result [].id: 'integer (int64), optional: ID is the unique identifier for the label'
      result [].name: 'string, optional: Name is the display name of the label'
    issueAddLabel:
      description: Add a label to an issue POST /repos/{owner}/{repo}/issues/{index}/labels
      effect: write
      argument owner: 'string: owner of the repo'
      argument repo: 'string: name of the repo'
      argument index: 'integer (int64): index of the issue'
      argument labels: 'array of any, optional: Labels can be a list of integers representing label IDs
        or a list of strings representing label names'
      result [].id: 'integer (int64), optional: ID is the unique identifier for the label'
      result [].name: 'string, optional: Name is the display name of the label'
- side: sender
  task: open_issues
  target: http://localhost:3000
  rung: routine
  fingerprint: b8f2a1bae987b0612c58d14f8a0cba7e
  protocol: a3327405d5762905ee70edee797ae0f7a03c101b
  routine: |
    def run(value):
        issues = []
        page = 1
        while True:
            batch = call('issueListIssues', {'owner': value['owner'], 'repo': value['repo'], 'state': 'open', 'type': 'issues', 'page': page})
            if not isinstance(batch, list):
                raise ValueError('expected a list of issues')
            if not batch:
                return issues
            for issue in batch:
                labels = issue.get('labels')
                if labels is None:
                    labels = []
                if not isinstance(labels, list):
                    raise ValueError('expected a list of labels')
                issues.append({'number': issue['number'], 'title': issue['title'], 'labels': [label['name'] for label in labels]})
            page += 1
  arguments:
  - owner
  - repo
  calls:
  - issueListIssues
  example:
    arguments:
      owner: orbit
      repo: scheduler
    calls:
    - task: issueListIssues
      sent:
        owner: orbit
        repo: scheduler
        state: open
        type: issues
        page: 1
      received:
      - number: 42
        title: Jobs run twice after restart
        labels:
        - name: bug
        - name: urgent
      - number: 39
        title: Support cron aliases
        labels:
        - name: enhancement
    - task: issueListIssues
      sent:
        owner: orbit
        repo: scheduler
        state: open
        type: issues
        page: 2
      received:
      - number: 31
        title: Clarify retry settings
        labels: []
    - task: issueListIssues
      sent:
        owner: orbit
        repo: scheduler
        state: open
        type: issues
        page: 3
      received: []
    result:
    - number: 42
      title: Jobs run twice after restart
      labels:
      - bug
      - urgent
    - number: 39
      title: Support cron aliases
      labels:
      - enhancement
    - number: 31
      title: Clarify retry settings
      labels: []
  checks:
  - types
  - effect
  - names
  - values
  - constants
  - units
  - currency
  - pages
  - trials
  - same_job
  - second_opinion
  relies_on:
    issueListIssues:
      description: List a repository's issues GET /repos/{owner}/{repo}/issues
      effect: read
      argument owner: 'string: owner of the repo'
      argument repo: 'string: name of the repo'
      argument state: '"closed" | "open" | "all", optional: whether issue is open or closed'
      argument labels: 'string, optional: comma separated list of labels. Fetch only issues that have
        any of this labels. Non existent labels are discarded'
      argument type: '"issues" | "pulls", optional: filter by type (issues / pulls) if set'
      argument page: 'integer, optional: page number of results to return (1-based)'
      result [].labels[].name: 'string, optional: Name is the display name of the label'
      result [].number: integer (int64), optional
      result [].state: 'string, optional: StateType issue state type'
      result [].title: string, optional
schemas: {}
