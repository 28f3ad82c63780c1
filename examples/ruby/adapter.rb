# frozen_string_literal: true

# Lets the contract suite test computer.rb. Copy it, and call your own SDK instead.
#
#     mock-computer conform -- ruby examples/ruby/adapter.rb

require_relative "computer"

# It has one method for each call that the client supports. Each returns the call's `value`.
class Adapter
  attr_reader :delivered

  def hello = { name: "examples/ruby", generation: "v1" }

  def open(session:)
    client = Computer::Client.new(ENV.fetch("MOCK_COMPUTER_URL"), ENV.fetch("MOCK_COMPUTER_TOKEN"))
    @session = client.create_session(session)
    nil
  end

  def events(after: nil, **given)
    @delivered = []
    @session.events(last_event_id: after) do |event|
      @delivered << event
      break if given[:until].include?(event["type"])
    end
    @delivered
  end

  def run(goal:, **options) = void { @session.run(goal, **options) }
  def answer(text:, question:) = void { @session.answer(question, text) }
  def steer(text:, turn_id:) = void { @session.steer(text, turn_id) }
  def cancel(**) = void { @session.cancel }
  def reset = void { @session.reset }
  def result(**) = @session.result
  def exec(command:, **options) = @session.exec(command, **options).to_h
  def write_file(name:, base64:) = void { @session.write_file(name, base64.unpack1("m")) }
  def read_file(path:) = { base64: [@session.read_file(path)].pack("m0") }
  def list_artifacts(**filters) = @session.list_artifacts(**filters)
  def read_artifact(id:) = { base64: [@session.read_artifact(id)].pack("m0") }
  def close = void { @session.destroy }

  private

  def void
    yield
    nil
  end
end

def describe(error)
  case error
  when Computer::ApiError
    { kind: "api", message: error.message, status: error.status,
      problem_type: error.problem_type, request_id: error.request_id }
  when Computer::ConnectionError then { kind: "connection", message: error.message }
  else { kind: "other", message: error.inspect }
  end
end

def answer(adapter, call:, **arguments)
  return { unsupported: true } unless adapter.respond_to?(call)

  { value: adapter.public_send(call, **arguments) }
rescue StandardError => e
  # If `events` fails midway, the answer also has the events up to then.
  { value: (adapter.delivered if call == "events"), error: describe(e) }
end

adapter = Adapter.new
$stdout.sync = true
$stdin.each_line do |line|
  puts JSON.generate(answer(adapter, **JSON.parse(line).transform_keys(&:to_sym)))
end
