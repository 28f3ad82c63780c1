# frozen_string_literal: true

require "json"
require "net/http"

# A small client for one Computer on /v1. It never sends a request twice. When a request or a
# stream breaks, it raises ConnectionError and leaves the decision to its caller.
module Computer
  # The request may or may not have taken effect.
  class ConnectionError < StandardError; end

  # The server, or a gateway in front of it, answered with an error.
  class ApiError < StandardError
    attr_reader :status, :problem_type, :request_id

    def initialize(response)
      text = response.body.to_s.dup.force_encoding("UTF-8").scrub
      problem = response.content_type == "application/problem+json" ? JSON.parse(text) : {}
      @status = response.code.to_i
      @problem_type = problem["type"]
      @request_id = response["X-Request-Id"]
      super("#{@status} #{@problem_type}: #{problem.fetch("detail", text)}")
    end
  end

  class Client
    NETWORK_ERRORS = [IOError, SocketError, SystemCallError, Timeout::Error,
                      Net::HTTPBadResponse].freeze

    def initialize(url, token)
      @url = URI(url)
      @token = token
    end

    def create_session(name)
      request("POST", "/sessions", json: { name: name })
      Session.new(self, name)
    end

    # Returns the body of the response.
    def request(method, path, **options)
      exchange(method, path, **options) do |response|
        body = response.body.to_s
        # net/http returns a body that was cut short without an error.
        raise ConnectionError, "The response broke off." if body.bytesize < response.content_length.to_i

        return body
      end
    end

    # Yields each event of a stream.
    def stream(method, path, **options)
      exchange(method, path, **options) do |response|
        buffer = "".b # bytes, because a read can end inside a character
        data = []
        response.read_body do |chunk|
          buffer << chunk
          while (newline = buffer.index("\n"))
            line = buffer.slice!(0..newline).chomp
            data << line.delete_prefix("data:") if line.start_with?("data:")
            next unless line.empty? && data.any? # only the blank line proves that an event is whole

            yield JSON.parse(data.join("\n").force_encoding("UTF-8"))
            data = []
          end
        end
      end
    end

    private

    def exchange(method, path, query: {}, json: nil, bytes: nil, headers: {})
      path += "?#{URI.encode_www_form(query)}" unless query.empty?
      request = Net::HTTPGenericRequest.new(method, !(json || bytes).nil?, true, path, headers)
      request["Authorization"] = "Bearer #{@token}"
      request["Accept-Encoding"] = "identity" # so that Content-Length counts the bytes that we get
      request.content_type = bytes ? "application/octet-stream" : "application/json"
      request.body = bytes || json&.to_json
      # Streams send a keep-alive every 20 s. Without `max_retries: 0`, net/http would silently
      # restart a GET that breaks.
      options = { use_ssl: @url.scheme == "https", read_timeout: 45, max_retries: 0 }
      Net::HTTP.start(@url.hostname, @url.port, **options) do |http|
        http.request(request) do |response|
          raise ApiError, response unless response.is_a?(Net::HTTPSuccess)

          yield response
        end
      end
    rescue *NETWORK_ERRORS => e
      raise ConnectionError, "#{method} #{path} got no whole response: #{e.message}"
    end
  end

  class Session
    Output = Struct.new(:stdout, :exit_code)

    def initialize(client, name)
      @client = client
      @name = name
      @root = "/v1/sessions/#{name}"
    end

    def run(goal, **options) = post("run", goal: goal, **options)
    def steer(text, turn_id) = post("steer", text: text, expected_turn_id: turn_id)
    def cancel = post("cancel")
    def reset = post("reset")
    def result = get("agent/result")
    def turns = get("agent/turns")["turns"]

    def answer(question, text)
      request_id = question["payload"]["request_id"]
      post("answer", request_id: request_id, expected_turn_id: question["turn_id"], answer: text)
    end

    # Yields each event after the cursor once. Break from the block to stop reading.
    def events(last_event_id: nil)
      headers = last_event_id ? { "Last-Event-ID" => last_event_id.to_s } : {}
      @client.stream("GET", "#{@root}/agent/events", headers: headers) do |event|
        next if event["event_id"] <= last_event_id.to_i

        last_event_id = event["event_id"]
        yield event
      end
    end

    # The exit code is nil if the command timed out.
    def exec(command, **options)
      stdout = +""
      @client.stream("POST", "/sessions/#{@name}/exec", json: { command: command, **options }) do |event|
        case event["type"]
        when "stdout" then stdout << event["text"] << "\n"
        when "execution_complete" then return Output.new(stdout, 0)
        when "error" then return Output.new(stdout, Integer(event["error"]["evalue"], exception: false))
        end
      end
      raise ConnectionError, "The stream ended before the command did."
    end

    def write_file(name, bytes) = @client.request("PUT", "#{@root}/files", query: { path: name }, bytes: bytes)
    def read_file(path) = @client.request("GET", "#{@root}/files", query: { path: path })
    def list_artifacts(**filters) = get("artifacts", **filters)["artifacts"]
    def read_artifact(id) = @client.request("GET", "#{@root}/artifacts/#{id}")
    def destroy = @client.request("DELETE", "/sessions/#{@name}")

    private

    def post(action, **body) = JSON.parse(@client.request("POST", "#{@root}/agent/#{action}", json: body))
    def get(path, **query) = JSON.parse(@client.request("GET", "#{@root}/#{path}", query: query))
  end
end
